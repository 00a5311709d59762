// One kernel in full. Strings reach the document only as text nodes and attribute values.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const STATUSES = { clean: "clean", large: "clean in a large mode", spills: "spilling", failed: "failed" };
const figure = (number) => number.toLocaleString("en-US");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const element = (tag, className, ...children) =>
  filled(document.createElement(tag), className ? { class: className } : {}, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (kind, text = kind) => element("span", `badge ${kind}`, text);
const part = (heading, ...body) => element("div", "part", element("h3", "", heading), ...body);

function plainTable(headers, rows, numeric) {
  const cells = (tag, texts) => texts.map((text, n) => element(tag, numeric.includes(n) && "number", text));
  const isKept = (texts) => /^kept\b/.test(texts.at(-1));
  const body = rows.map((texts) => element("tr", isKept(texts) && "kept", cells("td", texts)));
  return element("table", "plain", element("tr", "", cells("th", headers)), body);
}

function numberedLines(excerpt) {
  const lines = new Map(Object.entries(excerpt.quotes).map(([line, text]) => [Number(line), text]));
  for (const [first, last] of excerpt.spans) {
    for (let line = first; line <= last; line++) lines.set(line, report.files[excerpt.file][line]);
  }
  return [...lines].sort((a, b) => a[0] - b[0]);
}

function liveByLine(pressure, file) {
  const live = new Map();
  if (pressure?.file !== file) return live;
  pressure.lines.forEach((line, n) => live.set(line, Math.max(live.get(line) ?? 0, pressure.registers[n] ?? 0)));
  return live;
}

function sourceTable({ code, pressure, machine = [], findings = [] }, excerpt) {
  const all = code?.lines ?? [];
  const hottest = Math.max(1, ...all.map((found) => found.spills + found.fills));
  const hot = new Map(all.filter((found) => found.file === excerpt.file).map((found) => [found.line, found]));
  const live = liveByLine(pressure, excerpt.file);
  const rows = numberedLines(excerpt).map(([line, text], n, lines) => {
    const found = hot.get(line);
    const became = machine.filter(([file, at]) => file === excerpt.file && at === line);
    const kinds = findings.filter(([, file, at]) => file === excerpt.file && at === line);
    const count = (key) => element("td", "number heat", found?.[key] ? figure(found[key]) : "");
    const row = element(
      "tr", found && "hot",
      code && [count("spills"), count("fills"), element("td", "loop", found?.in_loops ? "loop" : "")],
      pressure && element("td", "number live", live.has(line) && figure(live.get(line))),
      element("td", "number line", String(line)),
      element("td", "", text, (became.length > 0 || kinds.length > 0) && element("div", "became",
        kinds.map(([kind]) => badge("finding", kind)), became.map(([, , what]) => element("span", "", what)))),
    );
    row.classList.toggle("first", found ? found === all[0] : !all.length && kinds.includes(findings[0]));
    row.classList.toggle("gap", n > 0 && lines[n - 1][0] !== line - 1);
    if (found) row.style.setProperty("--heat", 0.15 + (0.85 * (found.spills + found.fills)) / hottest);
    if (live.has(line)) row.style.setProperty("--live", `${(100 * live.get(line)) / pressure.peak_registers}%`);
    return row;
  });
  const headers = [...(code ? ["Spills", "Fills", ""] : []), ...(pressure ? ["Live (est.)"] : []), ""];
  const head = element("tr", "", headers.map((text) => element("th", "number", text)), element("th", "", excerpt.title));
  const partial = !excerpt.spans.length && "The file has changed or is not here, so only the recorded lines are shown.";
  return [element("div", "source", element("table", "", head, rows)), partial && element("p", "muted", partial)];
}

function sourcePart(kernel) {
  const { code, excerpts = [] } = kernel;
  if (!code && !excerpts.length) return null;
  const totals = code && `${figure(code.spills)} spill and ${figure(code.fills)} fill instructions at ${code.grf} GRF` +
    (code.in_loops ? `, ${figure(code.in_loops)} of them in loops` : "");
  return part(
    code ? ["Where it spills", badge("measured", "from the assembly")] : "Source",
    element("p", "muted", [totals, kernel.occupancy].filter(Boolean).join(". ")),
    excerpts.flatMap((excerpt) => sourceTable(kernel, excerpt)),
  );
}

function chart({ registers, lines, budgets, peak_registers: peak }) {
  const [width, height, left, top, bottom] = [440, 178, 56, 18, 156];
  const ceiling = Math.max(peak, ...budgets, ...registers) * 1.04;
  const step = (width - left) / Math.max(1, registers.length);
  const x = (n) => left + n * step;
  const y = (count) => bottom - ((bottom - top) * count) / ceiling;
  const curve = registers.map((count, n) => `${x(n)},${y(count)} ${x(n + 1)},${y(count)}`).join(" ");
  const label = (text, attributes) => shape("text", attributes, text);
  const peakX = x(registers.indexOf(Math.max(...registers)) + 0.5);
  // Lines repeat and go back, so the axis names only those that are reached for the first time.
  let [lastLine, freeFrom] = [0, left];
  const ticks = lines.map((line, n) => {
    if (!(line > lastLine) || x(n) < freeFrom || x(n) > width - 24) return null;
    [lastLine, freeFrom] = [line, x(n) + 34];
    return label(String(line), { x: x(n), y: height - 6 });
  });
  return shape(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Estimated peak: ${peak} registers` },
    shape("polygon", { class: "area", points: `${left},${bottom} ${curve} ${width},${bottom}` }),
    budgets.flatMap((budget) => [
      shape("line", { class: "budget", x1: left, x2: width, y1: y(budget), y2: y(budget) }),
      label(`${budget} GRF`, { x: 0, y: y(budget) + 4 }),
    ]),
    shape("line", { class: "axis", x1: left, x2: width, y1: bottom, y2: bottom }),
    shape("polyline", { class: "curve", points: curve }),
    shape("circle", { cx: peakX, cy: y(peak), r: 3.5 }),
    label(figure(peak), { class: "peak", x: Math.min(peakX, width - 18), y: y(peak) - 8, "text-anchor": "middle" }),
    label("line", { x: 0, y: height - 6 }),
    ticks,
    registers.map((count, n) =>
      shape("rect", { x: x(n), y: top, width: step, height: bottom - top },
        shape("title", {}, `${figure(count)} registers${lines[n] ? ` at line ${lines[n]}` : ""}`))),
  );
}

function pressurePart({ pressure }) {
  return pressure && part(
    ["Live registers along the kernel", badge("estimated")],
    chart(pressure),
    element("div", "tensors",
      plainTable([`Live at ${pressure.peak}`, "Per thread", "Kind", "From"], pressure.tensors, [1])),
  );
}

function decisionPart({ policy, reason, builds, specialization }) {
  return part(
    ["Decision", policy && badge("all", `policy ${policy}`)],
    element("p", "reason", reason),
    builds && element("div", "decision", plainTable(["GRF", "Warps", "Spill, measured", ""], builds, [0, 1, 2])),
    specialization && element("details", "muted part", element("summary", "", "Arguments"), specialization),
  );
}

function sweepPart({ sweep }) {
  return sweep && part(
    "Sweep", element("p", "muted", report.sweepLegend), plainTable(report.sweepHeaders, sweep, [0, 1, 2, 3, 4]),
  );
}

function showDetail(kernel) {
  const [name, , device] = kernel.cells;
  const panel = document.getElementById("detail");
  panel.replaceChildren();
  filled(panel, {}, [
    element("div", "title", element("h2", "", name), badge(kernel.status, STATUSES[kernel.status]),
      element("span", "muted", [device, kernel.config].filter(Boolean).join(" \u00b7 "))),
    kernel.error && element("pre", "callout failed", kernel.error),
    kernel.advice && element("p", "callout clean", element("b", "", "Checked by compiling: "), kernel.advice),
    (kernel.findings ?? []).map(([kind, , , place, text, advice]) =>
      element("p", "callout finding", element("b", "", `${kind} `), `${place && `${place}: `}${text}. ${advice}`)),
    (kernel.notes ?? []).map((note) => element("p", "callout all", note)),
    element("div", "columns",
      element("div", "", sourcePart(kernel), decisionPart(kernel)),
      element("div", "", pressurePart(kernel), sweepPart(kernel))),
  ]);
  // Only the pane scrolls: the table, where the reader is, must stay in view.
  const hottest = panel.querySelector(".source tr.first");
  const pane = hottest?.closest(".source");
  if (pane) pane.scrollTop = hottest.offsetTop - pane.clientHeight / 3;
}
