// The controls. They change the view, from which the page and the address follow.

const ROWS_MOVED = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
const TITLE = document.title;
let view;
let detailed;

function drawSelection() {
  byId("detail").hidden = !table.kernels.length;
  if (!table.kernels.length) return;
  markSelected(view.selected);
  if (detailed !== view.selected) showDetail((detailed = view.selected));
  document.title = `${nameOf(view.selected)} \u00b7 ${TITLE}`;
}

function drawControls(found) {
  for (const chip of byId("statuses").children) {
    chip.firstChild.textContent = figure(found.filter((kernel) => hasOutcome(kernel, chip.value)).length);
    chip.setAttribute("aria-pressed", chip.value === view.status);
  }
  byId("device").value = view.device;
  if (byId("filter").value !== view.filter) byId("filter").value = view.filter;
  COLUMNS.forEach((name, n) => head.rows[0].cells[n].setAttribute(
    "aria-sort", view.sort === name ? "ascending" : view.sort === `-${name}` ? "descending" : "none",
  ));
  byId("reset").hidden = Object.keys(PLAIN_VIEW).every((key) => view[key] === PLAIN_VIEW[key]);
}

function draw() {
  const found = searched(view);
  const shown = ordered(found.filter((kernel) => hasOutcome(kernel, view.status)), view.sort);
  const groups = [...groupBy(found, (kernel) => kernel.group)].filter(([group]) => !view.sort && report.hasConfigs[group]);
  if (shown.length && !shown.includes(view.selected)) view.selected = shown[0];
  drawControls(found);
  byId("count").textContent = `${figure(shown.length)} of ${plural(report.kernels.length, "kernel")}`;
  byId("notice").textContent = shown.length ? view.notice : whyNone(view);
  drawTable(shown, new Map(groups.map(([group, configs]) => [group, outcomeOfConfigs(configs)])), view.selected);
  drawSelection();
}

function change(changes, { isStep = true } = {}) {
  Object.assign(view, { notice: "" }, changes);
  draw();
  writeAddress(view, { isStep });
}

function followAddress() {
  const hadFocus = body.contains(document.activeElement);
  view = readAddress();
  draw();
  if (hadFocus) focusSelected();
}

function focusSelected() {
  const row = table.rows.get(view.selected);
  if (!row) return;
  row.focus({ preventScroll: true });
  reveal(row);
  row.scrollIntoView({ block: "nearest" });
}

function select(kernel) {
  view.selected = kernel;
  drawSelection();
  focusSelected();
}

// A column sorts one way, then the other, then not at all. Figures start with the largest.
function nextSort(name) {
  const turns = NUMERIC_COLUMNS.includes(name) ? [`-${name}`, name, ""] : [name, `-${name}`, ""];
  return view.sort ? turns[turns.indexOf(view.sort) + 1] : turns[0];
}

function addControls() {
  filled(head.rows[0], {}, COLUMNS.map((name, n) => filled(
    element("th", NUMERIC_COLUMNS.includes(name) && "number"), { role: "columnheader", "data-column": name },
    button("", () => change({ sort: nextSort(name) }), report.headers[n]),
  )));
  for (const [status, text] of Object.entries(OUTCOMES)) {
    if (status !== "all" && !report.kernels.some((kernel) => hasOutcome(kernel, status))) continue;
    const press = () => change({ status: view.status === status ? "all" : status });
    byId("statuses").append(filled(button(status, press, element("b"), text), { value: status }));
  }
  byId("device").append(...devices.map((device) => new Option(device, device)));
  byId("device").hidden = devices.length < 2;
  byId("device").addEventListener("change", ({ target }) => change({ device: target.value }));
  byId("filter").addEventListener("input", ({ target }) => change({ filter: target.value }, { isStep: !view.filter }));
  byId("reset").addEventListener("click", () => {
    change(PLAIN_VIEW);
    focusSelected();
  });
  body.addEventListener("click", ({ target }) => {
    const row = target.closest("tr");
    if (!row) return;
    select(kernelOfRow.get(row) ?? kernelOfRow.get(row.nextSibling));
    writeAddress(view, { isStep: true });
  });
}

// What a key does where it was pressed, if anything.
function actionOf({ key, target }) {
  if (target === byId("filter")) return ["Enter", "ArrowDown"].includes(key) && focusSelected;
  if (key === "/") return () => byId("filter").focus();
  if (key === "Escape") return byId("detail").contains(target) && focusSelected;
  if (!body.contains(target)) return null;
  if (key === "Enter") return () => byId("detail").focus();
  const next = Math.min(Math.max(table.kernels.indexOf(view.selected) + ROWS_MOVED[key], 0), table.kernels.length - 1);
  return key in ROWS_MOVED && (() => select(table.kernels[next]));
}

function addKeys() {
  document.addEventListener("keydown", (event) => {
    const action = !(event.altKey || event.ctrlKey || event.metaKey) && actionOf(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  // Not on each repeat of a held key: browsers limit how often the address may change.
  document.addEventListener("keyup", ({ key, target }) => {
    if (key in ROWS_MOVED && body.contains(target)) writeAddress(view, { isStep: false });
  });
}

function addSurroundings() {
  byId("compilers").textContent = report.compilers.join("; ");
  byId("legend").textContent = report.legend.join("\n");
  byId("stock").textContent = report.stock ?? "";
  if (!report.verdict) return;
  const { outcome, sentences, parts } = report.verdict;
  const tone = { passed: "clean", failed: "failed", incomplete: "finding" }[outcome];
  filled(
    byId("gate"), { class: `card ${tone}` },
    element("h3", "", badge(tone, outcome), element("span", "", sentences.join(" "))),
    parts.map(([title, items]) => [element("p", "", title), element("ul", "", items.map((item) => element("li", "", item)))]),
  ).hidden = false;
}

addSurroundings();
addControls();
addKeys();
addEventListener("hashchange", followAddress);
followAddress();
