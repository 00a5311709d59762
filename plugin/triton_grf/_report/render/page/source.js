// A kernel's source, with its spills, pressure and instructions in the margins.

const MOST_HANGING_COLUMNS = 14;

function numberedLines(excerpt) {
  const lines = new Map(Object.entries(excerpt.quotes).map(([line, text]) => [Number(line), text]));
  for (const [first, last] of excerpt.spans) {
    for (let line = first; line <= last; line++) lines.set(line, report.files[excerpt.file][line]);
  }
  return [...lines].sort((a, b) => a[0] - b[0]);
}

// The most registers that are live at any op of each line of `file`.
function liveByLine(pressure, file) {
  const live = new Map();
  if (pressure?.file === file) {
    pressure.lines.forEach((line, n) => line && live.set(line, Math.max(live.get(line) ?? 0, pressure.registers[n] ?? 0)));
  }
  if (pressure?.peak.file === file && pressure.peak.line) live.set(pressure.peak.line, pressure.peak.registers);
  return live;
}

function codeLine(text) {
  const indent = text.length - text.trimStart().length;
  const node = element("code", text[indent] === "#" && "comment", text);
  node.style.setProperty("--hang", `${Math.min(indent + 2, MOST_HANGING_COLUMNS)}ch`);
  return node;
}

function sourceTable({ code, pressure, machine = [], findings = [] }, excerpt) {
  const all = code?.lines ?? [];
  const hottest = Math.max(1, ...all.map((found) => found.spills + found.fills));
  const hot = new Map(all.filter((found) => found.file === excerpt.file).map((found) => [found.line, found]));
  const live = liveByLine(pressure, excerpt.file);
  const rows = numberedLines(excerpt).map(([line, text], n, lines) => {
    const found = hot.get(line);
    const became = machine.filter(([file, at]) => file === excerpt.file && at === line);
    const kinds = findings.filter((each) => each.file === excerpt.file && each.line === line);
    const count = (key) =>
      filled(element("td", "number heat"), { "data-unit": key }, found?.[key] && figure(found[key]));
    const row = element(
      "tr", found && "hot",
      code && [count("spills"), count("fills"), element("td", "loop", found?.in_loops && "loop")],
      pressure && element("td", "number live", live.has(line) && figure(live.get(line))),
      element("td", "number line", String(line)),
      element("td", "text", codeLine(text), became.length + kinds.length > 0 && element("div", "became",
        kinds.map(({ kind }) => badge("finding", kind)), became.map(([, , what]) => element("span", "", what)))),
    );
    row.dataset.line = line;
    row.classList.toggle("peak", pressure?.peak.file === excerpt.file && pressure.peak.line === line);
    row.classList.toggle("gap", n > 0 && lines[n - 1][0] !== line - 1);
    if (found) row.style.setProperty("--heat", 0.15 + (0.85 * (found.spills + found.fills)) / hottest);
    if (live.has(line)) row.style.setProperty("--live", `${(100 * live.get(line)) / pressure.peak.registers}%`);
    return row;
  });
  const headers = [...(code ? ["Spills", "Fills", ""] : []), ...(pressure ? ["Live (est.)"] : []), ""];
  const head = element("tr", "", headers.map((text) => element("th", "number", text)), element("th", "text", excerpt.title));
  const pane = filled(
    element("div", "source", element("table", "", element("thead", "", head), element("tbody", "", rows))),
    { "data-file": excerpt.file, tabindex: 0, role: "region", "aria-label": excerpt.title },
  );
  const partial = !excerpt.spans.length && "The file has changed or is not here, so only the recorded lines are shown.";
  return [pane, partial && element("p", "muted", partial)];
}

function sourcePart(kernel) {
  const { code, machine, kept, excerpts = [] } = kernel;
  if (!code && !excerpts.length) return null;
  const totals = code && `${code.isKept ? "The kept build" : "A build that is not kept"} (${code.build}) has ` +
    `${figure(code.spills)} spill and ${figure(code.fills)} fill instructions${code.in_loops ? `, ${figure(code.in_loops)} of them in loops` : ""}.`;
  const heading = code && `Where it ${code.isKept ? "spills" : `would spill at ${code.grf} GRF`}`;
  return part(
    "where",
    code ? [heading, badge("measured", "from the assembly")] : "Source",
    totals && element("p", "muted totals", totals),
    excerpts.map((excerpt) => sourceTable(kernel, excerpt)),
    machine && excerpts.length > 0 &&
      element("p", "muted instructions", `The instructions under a line are from the kept build (${kept}).`),
  );
}

// Scrolls the source's own pane, and not the page, to a line. Returns the line's row if it is shown.
function scrollToLine({ file, line }) {
  const pane = [...document.querySelectorAll(".source")].find((each) => each.dataset.file === file);
  const row = pane?.querySelector(`[data-line="${line}"]`);
  if (row) pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
  return row;
}

function pointAt(place) {
  document.querySelector(".pointed")?.classList.remove("pointed");
  const row = scrollToLine(place);
  row?.classList.add("pointed");
  row?.scrollIntoView({ block: "nearest" });
}

const lineLink = (at) => (at.line ? button("link", () => pointAt(at), at.place) : at.place);
