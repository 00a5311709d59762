// Which kernels a view shows, and in what order.

// The columns' names in the address.
const COLUMNS = ["kernel", "config", "device", "small", "grf", "spill", "note"];
const NUMERIC_COLUMNS = ["small", "grf", "spill"];
const SEVERITY = ["failed", "spills", "finding", "large", "clean", "skipped"];
const OUTCOMES = { all: "in all", ...STATUSES, finding: "with findings" };
const MOST_VALUES_NAMED = 12;
const collator = new Intl.Collator("en", { numeric: true });
const nameOf = (kernel) => kernel.cells[0];
const deviceOf = (kernel) => kernel.cells[2];
const devices = [...new Set(report.kernels.map(deviceOf))];

// Words and settings, however a launch, the advice or the table spells them.
const termsOf = (text) => text.toLowerCase().replace(/\s*=\s*/g, "=").replace(/\bnum_(?=(warps|stages)\b)/g, "")
  .replace(/["'`()]/g, "").split(/[\s,]+/).filter(Boolean);
const isSetting = (term) => /.=./.test(term);

for (const kernel of report.kernels) {
  kernel.terms = termsOf([...kernel.cells, kernel.config, kernel.warps && `warps=${kernel.warps}`].join(" "));
}

// A setting matches as a whole, so that `warps=1` does not find 16.
const hasTerm = (kernel, term) => kernel.terms.some((own) => (isSetting(term) ? own === term : own.includes(term)));
const hasOutcome = (kernel, outcome) =>
  outcome === "finding" ? Boolean(kernel.findings) : ["all", kernel.status].includes(outcome);

function searched({ device, filter }) {
  const terms = termsOf(filter);
  return report.kernels.filter((kernel) =>
    ["", deviceOf(kernel)].includes(device) && terms.every((term) => hasTerm(kernel, term)));
}

function groupBy(kernels, keyOf) {
  const groups = new Map();
  for (const kernel of kernels) {
    if (!groups.has(keyOf(kernel))) groups.set(keyOf(kernel), []);
    groups.get(keyOf(kernel)).push(kernel);
  }
  return groups;
}

// With no column to sort by, the worst kernels come first, and a kernel's configs stay together.
function ordered(kernels, sort) {
  const severity = (kernel) => SEVERITY.indexOf(toneOf(kernel));
  const worstFirst = kernels.toSorted((a, b) =>
    severity(a) - severity(b) || b.keys[5] - a.keys[5] || (b.findings?.length ?? 0) - (a.findings?.length ?? 0));
  if (!sort) return [...groupBy(worstFirst, (kernel) => kernel.group).values()].flat();
  const [name, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const column = COLUMNS.indexOf(name);
  const compare = NUMERIC_COLUMNS.includes(name) ? (a, b) => a - b : collator.compare;
  return worstFirst.sort((a, b) => sign * compare(a.keys[column], b.keys[column]));
}

// Such as "21 of 27 clean", for each device if there are several.
function outcomeOfConfigs(configs) {
  const byDevice = groupBy(configs, deviceOf);
  return [...byDevice].map(([device, own]) => {
    const clean = own.filter(({ status }) => ["clean", "large"].includes(status)).length;
    return `${byDevice.size > 1 ? `${device}: ` : ""}${figure(clean)} of ${figure(own.length)} clean`;
  }).join("; ");
}

function whyNone(view) {
  if (!report.kernels.length) return "The report has no kernels.";
  const terms = termsOf(view.filter);
  const missing = terms.find((term) => !report.kernels.some((kernel) => hasTerm(kernel, term)));
  if (!missing) {
    const count = searched({ ...view, device: "" }).length;
    if (!count) return "No kernel has all of these words and settings at once.";
    return `The chosen device or outcome hides ${plural(count, "kernel")}.`;
  }
  if (!isSetting(missing)) return `No kernel has \u201c${missing}\u201d in its name, config or note.`;
  const name = missing.slice(0, missing.indexOf("=") + 1);
  const settings = new Set(report.kernels.flatMap((kernel) => kernel.terms.filter((own) => own.startsWith(name))));
  const values = [...settings].map((own) => own.slice(name.length)).sort(collator.compare);
  if (!values.length) return `No kernel has a setting named ${name.slice(0, -1)}.`;
  const named = values.slice(0, MOST_VALUES_NAMED).join(", ") + (values.length > MOST_VALUES_NAMED ? " and more" : "");
  return `No kernel has ${missing}. This report has ${name}${named}.`;
}
