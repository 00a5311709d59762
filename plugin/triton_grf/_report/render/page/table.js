// The kernel table. Sorting and filtering work on the data; only a page of rows is ever drawn.

const PAGE_ROWS = 200;
const NUMERIC_COLUMNS = [3, 4, 5];
const SEVERITY = ["failed", "spills", "large", "clean"];
const byId = (id) => document.getElementById(id);
const collator = new Intl.Collator("en", { numeric: true });
const body = byId("table").tBodies[0];
const kernelOfRow = new WeakMap();
const view = { status: "all", matches: [], drawn: 0, selected: null, grouped: true };

// Until a column is chosen, the worst kernels come first, and a kernel's configs stay together.
const kernels = [...report.kernels].sort(
  (a, b) => SEVERITY.indexOf(a.status) - SEVERITY.indexOf(b.status) || b.keys[5] - a.keys[5] ||
    (b.findings?.length ?? 0) - (a.findings?.length ?? 0),
);
const rankOfGroup = new Map();
for (const { group } of kernels) if (!rankOfGroup.has(group)) rankOfGroup.set(group, rankOfGroup.size);
kernels.sort((a, b) => rankOfGroup.get(a.group) - rankOfGroup.get(b.group));
for (const kernel of kernels) kernel.words = [...kernel.cells, kernel.config].join(" ").toLowerCase();

function select(row) {
  body.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
  view.selected = kernelOfRow.get(row);
  showDetail(view.selected);
}

function drawHeading(kernel, outcome) {
  const heading = element("th", "", element("code", "", kernel.cells[0]), element("span", "", outcome));
  heading.colSpan = kernel.cells.length;
  body.append(element("tr", "group", heading));
}

function drawMore() {
  for (const kernel of view.matches.slice(view.drawn, view.drawn + PAGE_ROWS)) {
    const outcome = view.grouped && report.outcomes[kernel.group];
    if (outcome && view.matches[view.drawn - 1]?.group !== kernel.group) drawHeading(kernel, outcome);
    view.drawn++;
    const cells = kernel.cells.map((text, n) =>
      element("td", NUMERIC_COLUMNS.includes(n) && "number", outcome && !n ? "" : text));
    const row = body.appendChild(element("tr", outcome ? `${kernel.status} member` : kernel.status, cells));
    row.tabIndex = 0;
    cells[0].title = kernel.cells[0];
    kernelOfRow.set(row, kernel);
    if (kernel === view.selected) row.setAttribute("aria-current", "true");
  }
  const left = view.matches.length - view.drawn;
  byId("more").hidden = !left;
  byId("more").textContent = `${figure(left)} more`;
}

function redraw() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const device = byId("device").value;
  view.matches = kernels.filter((kernel) =>
    ["all", kernel.status].includes(view.status) && ["", kernel.cells[2]].includes(device) &&
    words.every((word) => kernel.words.includes(word)));
  body.replaceChildren();
  view.drawn = 0;
  byId("scroller").scrollTop = 0;
  drawMore();
  byId("count").textContent = `${figure(view.matches.length)} of ${figure(kernels.length)} kernels`;
  byId("detail").hidden = !view.matches.length;
  if (view.matches.length && !view.matches.includes(view.selected)) select(body.querySelector("[tabindex]"));
}

function sortBy(header, column) {
  const numeric = NUMERIC_COLUMNS.includes(column);
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  header.parentNode.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = numeric ? (a, b) => a - b : collator.compare;
  view.grouped = false;
  kernels.sort((a, b) => (descending ? -1 : 1) * compare(a.keys[column], b.keys[column]));
  redraw();
}

function drawHeaders() {
  report.headers.forEach((text, column) => {
    const header = element("th", NUMERIC_COLUMNS.includes(column) && "number", element("button", "", text));
    header.addEventListener("click", () => sortBy(header, column));
    byId("table").tHead.rows[0].append(header);
  });
}

function drawFilters() {
  for (const [status, text] of Object.entries({ all: "in all", ...STATUSES })) {
    const count = kernels.filter((kernel) => ["all", kernel.status].includes(status)).length;
    if (!count && status !== "all") continue;
    const button = element("button", status, element("b", "", figure(count)), text);
    button.setAttribute("aria-pressed", status === view.status);
    button.addEventListener("click", () => {
      for (const other of byId("statuses").children) other.setAttribute("aria-pressed", other === button);
      view.status = status;
      redraw();
    });
    byId("statuses").append(button);
  }
  for (const device of new Set(report.kernels.map((kernel) => kernel.cells[2]))) {
    byId("device").append(new Option(device, device));
  }
  for (const id of ["filter", "device"]) byId(id).addEventListener("input", redraw);
}

function drawSurroundings() {
  byId("compilers").textContent = report.compilers.join("; ");
  byId("legend").textContent = report.legend.join("\n");
  byId("stock").textContent = report.stock ?? "";
  if (!report.gate) return;
  byId("gate").hidden = false;
  filled(byId("gate"), {}, [
    element("h3", "", report.gate.verdict),
    report.gate.parts.flatMap(([title, items]) => [
      element("p", "", title),
      element("ul", "", items.map((item) => element("li", "", item))),
    ]),
  ]);
}

body.addEventListener("focusin", (event) => select(event.target.closest("tr")));
body.addEventListener("keydown", (event) => {
  const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
  if (!side) return;
  event.preventDefault();
  const next = event.target.closest("tr")[side];
  (next?.matches(".group") ? next[side] : next)?.focus();
});
byId("more").addEventListener("click", drawMore);
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && drawMore(), {
  root: byId("scroller"),
  rootMargin: "300px",
}).observe(byId("more"));

drawHeaders();
drawFilters();
drawSurroundings();
redraw();
