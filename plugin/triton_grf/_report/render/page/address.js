// The view in the address's fragment. A kernel is named, not numbered, so a link outlasts the report that it came from.

const PLAIN_VIEW = { status: "all", device: "", filter: "", sort: "" };

// Launches that differ only in their arguments' types.
const twinsOf = (kernel) => report.kernels.filter((other) =>
  other.group === kernel.group && deviceOf(other) === deviceOf(kernel) && other.config === kernel.config);

// The row that the address names, or else the nearest one of that kernel.
function namedKernel(given) {
  const narrowed = (kernels, test) => (kernels.some(test) ? kernels.filter(test) : kernels);
  const named = report.kernels.filter((kernel) => nameOf(kernel) === given.get("kernel"));
  const onDevice = narrowed(named, (kernel) => deviceOf(kernel) === given.get("on"));
  const twins = narrowed(onDevice, (kernel) => (kernel.config ?? null) === given.get("config"));
  return twins[Number(given.get("launch")) - 1] ?? twins[0];
}

// What this report does not have is left out, and `notice` says so.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const valid = (key, values) => (values.includes(given.get(key)) ? given.get(key) : PLAIN_VIEW[key]);
  const selected = namedKernel(given);
  const device = valid("device", devices);
  const differs = (key, value) => given.get(key) && given.get(key) !== value;
  const lacking = selected
    ? ["on", "config"].filter((key, n) => differs(key, [deviceOf(selected), selected.config][n]))
    : ["kernel"].filter((key) => given.get(key));
  if (differs("device", device)) lacking.push("device");
  const names = [...new Set(lacking.map((key) => given.get(key)))].join("; ");
  return {
    status: valid("status", Object.keys(OUTCOMES)),
    device,
    filter: given.get("filter") ?? "",
    sort: valid("sort", COLUMNS.flatMap((name) => [name, `-${name}`])),
    selected,
    notice: names && `The link names what this report does not have: ${names}.`,
  };
}

// Back undoes a step. Typing and the arrow keys only amend the last one.
function writeAddress(view, { isStep }) {
  const { selected } = view;
  const launch = selected ? twinsOf(selected).indexOf(selected) + 1 : 0;
  const items = [
    ...Object.keys(PLAIN_VIEW).map((key) => [key, view[key] !== PLAIN_VIEW[key] && view[key]]),
    ...Object.entries(selected ? { kernel: nameOf(selected), on: deviceOf(selected), config: selected.config } : {}),
    ["launch", launch > 1 && launch],
  ];
  const fragment = `#${new URLSearchParams(items.filter(([, value]) => value))}`;
  if (fragment !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", fragment);
}
