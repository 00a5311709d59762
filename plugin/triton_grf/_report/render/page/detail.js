// One kernel in full.

const MARK_TONES = { kept: "large", best: "clean" };
const BEST_LEGEND = "The best is the clean build with the highest occupancy, then the fewest instructions. Nothing is timed.";

function plainTable(headers, numeric, rows) {
  const cells = (tag, contents) => contents.map((content, n) => element(tag, numeric.includes(n) && "number", content));
  return element("div", "wide", element(
    "table", "plain", element("thead", "", element("tr", "", cells("th", headers))),
    element("tbody", "", rows.map(([className, contents]) => element("tr", className, cells("td", contents)))),
  ));
}

// Both tables of builds have the spill in their third column, and remarks in their last.
const buildsTable = (headers, builds) => plainTable(
  headers, [...headers.keys()].slice(0, -1),
  builds.map(({ cells, status, marks }) => [
    [status, ...marks].join(" "), [...cells.slice(0, -1), [marks.map((mark) => badge(MARK_TONES[mark], mark)), cells.at(-1)]],
  ]),
);

function pressurePart({ pressure }) {
  return pressure && part(
    "pressure",
    ["Live registers by line", badge("estimated")],
    element("p", "muted", `The most at any op of the line${pressure.build && `, with ${pressure.build}`}.`),
    chart(pressure),
    pressure.tensors.length > 0 && plainTable(
      [`Live at ${pressure.peak.place}`, "Per thread", "Kind", "From"], [1],
      pressure.tensors.map((tensor) => ["", [...tensor.cells, lineLink(tensor)]]),
    ),
  );
}

function decisionPart({ policy, reason, builds, kept, occupancy, specialization }) {
  return part(
    "decision",
    ["Decision", policy && badge("all", `policy ${policy}`)],
    element("p", "reason", reason),
    builds && buildsTable(["GRF", "Warps", "Spill, measured", ""], builds),
    occupancy && element("p", "muted occupancy", `${occupancy}, in the kept build (${kept}).`),
    specialization && element("details", "muted", element("summary", "", "Arguments"), specialization),
  );
}

function sweepPart({ sweep }) {
  const hasBest = sweep?.some(({ marks }) => marks.includes("best"));
  return sweep && part(
    "sweep", "Sweep",
    buildsTable(report.sweepHeaders, sweep),
    element("p", "muted", `${report.sweepLegend} ${hasBest ? BEST_LEGEND : "No build is clean."}`),
  );
}

function pasteLine(text) {
  const code = element("code", "", text);
  const copy = button("", () => {
    getSelection().selectAllChildren(code);
    // Unlike `navigator.clipboard`, this needs neither HTTPS nor a permission.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  }, "Copy");
  return element("div", "paste", code, copy);
}

function callouts(kernel) {
  const { status, error, fails, advice, paste, findings = [], notes = [] } = kernel;
  const skipping = fails ? "The autotuner skips this config, and has no other that builds." : "The autotuner skips this config.";
  return [
    error && element("div", `callout ${toneOf(kernel)}`, status === "skipped" && element("b", "", skipping), element("pre", "", error)),
    (advice || paste) && element(
      "div", `callout advice ${advice?.isClean ? "clean" : "spills"}`,
      advice && element("p", "", element("b", "", `${advice.label}: `), advice.text), paste && pasteLine(paste),
    ),
    findings.map((found) => element(
      "p", "callout finding", element("b", "", `${found.kind} `), found.place && [lineLink(found), ": "], `${found.text}. ${found.advice}`,
    )),
    notes.map((note) => element("p", "callout all", note)),
  ];
}

function showDetail(kernel) {
  const { cells: [name, , device], status, config, findings, code, pressure } = kernel;
  const outcome = [STATUSES[status], findings && plural(findings.length, "finding")].filter(Boolean).join(", ");
  refill(
    byId("detail"),
    element("div", "title", filled(element("h2", "", name), { id: "name" }), badge(toneOf(kernel), outcome),
      element("span", "muted", [device, config].filter(Boolean).join(" \u00b7 "))),
    callouts(kernel),
    element("div", "columns",
      element("div", "", sourcePart(kernel), decisionPart(kernel)),
      element("div", "", pressurePart(kernel), sweepPart(kernel))),
  );
  [...(code?.lines ?? []), ...(findings ?? []), pressure?.peak].some((place) => place && scrollToLine(place));
}
