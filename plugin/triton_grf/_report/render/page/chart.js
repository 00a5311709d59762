// The pressure chart: a bar for each source line. Ops are not in the order of their lines, so an axis of
// ops could not be labelled with lines.

const CHART = { width: 400, height: 172, left: 58, top: 20, bottom: 150, labelWidth: 34, labelHeight: 12, letterWidth: 7 };

function barsOf(pressure) {
  const { file, peak } = pressure;
  const bars = [...liveByLine(pressure, file)].sort((a, b) => a[0] - b[0]).map(([line, registers]) => ({
    file, line, registers, tick: String(line), place: `line ${line}`, isPeak: file === peak.file && line === peak.line,
  }));
  return bars.some((bar) => bar.isPeak) ? bars : [...bars, { ...peak, tick: "other", isPeak: true }];
}

// Those of `items` that are `distance` apart, the earlier ones first.
function spaced(items, position, distance) {
  const kept = [];
  for (const item of items) {
    if (kept.every((other) => Math.abs(position(other) - position(item)) >= distance)) kept.push(item);
  }
  return kept;
}

function chart(pressure) {
  const { width, height, left, top, bottom, labelWidth, labelHeight, letterWidth } = CHART;
  const { peak, budgets } = pressure;
  const bars = barsOf(pressure);
  const ceiling = Math.max(...budgets, ...bars.map((bar) => bar.registers));
  const step = Math.min(labelWidth, (width - left - labelWidth / 2) / bars.length);
  const middle = (n) => left + (n + 0.5) * step;
  const y = (count) => bottom - ((bottom - top) * count) / ceiling;
  const peakAt = bars.findIndex((bar) => bar.isPeak);
  const summit = `${figure(peak.registers)} at ${peak.place}`;
  const halfSummit = (summit.length * letterWidth) / 2;
  const summitX = Math.min(Math.max(middle(peakAt), left + halfSummit), width - halfSummit);

  function column(bar, n) {
    const node = shape(
      "g", { class: bar.isPeak ? "column peak" : "column" },
      shape("title", {}, `${plural(bar.registers, "register")} at ${bar.place}`),
      shape("rect", { class: "target", x: middle(n) - step / 2, y: top, width: step, height: bottom - top }),
      shape("rect", {
        class: "bar", x: middle(n) - 0.42 * step, y: y(bar.registers), width: 0.84 * step, height: bottom - y(bar.registers),
      }),
    );
    node.addEventListener("click", () => pointAt(bar));
    return node;
  }

  return shape(
    "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Estimated peak of registers: ${summit}` },
    bars.map(column),
    budgets.map((budget) => shape("line", { class: "budget", x1: left, x2: width, y1: y(budget), y2: y(budget) })),
    spaced(budgets.toReversed(), y, labelHeight).map((budget) => shape("text", { x: 0, y: y(budget) + 4 }, `${budget} GRF`)),
    shape("line", { class: "axis", x1: left, x2: width, y1: bottom, y2: bottom }),
    shape("text", { class: "summit", x: summitX, y: y(peak.registers) - 7, "text-anchor": "middle" }, summit),
    shape("text", { x: 0, y: height - 6 }, "line"),
    spaced([peakAt, ...bars.keys()], middle, labelWidth - 1).map((n) => shape(
      "text", { class: n === peakAt ? "tick peak" : "tick", x: middle(n), y: height - 6, "text-anchor": "middle" }, bars[n].tick,
    )),
  );
}
