// The kernel table. Only the rows around the selection are drawn, and more as the reader scrolls.

const PAGE_ROWS = 100;
const DRAW_AHEAD_PX = 300;
const scroller = byId("scroller");
const { tHead: head, tBodies: [body] } = byId("table");
// `kernels` from `first` up to `end` are drawn. `outcomes` has the groups that get a heading.
const table = { kernels: [], outcomes: new Map(), first: 0, end: 0, rows: new Map() };
const kernelOfRow = new WeakMap();

function headingRow(kernel) {
  const heading = element("th", "", element("code", "", nameOf(kernel)), element("span", "", table.outcomes.get(kernel.group)));
  return filled(element("tr", "group"), { role: "row" }, filled(heading, { colspan: COLUMNS.length, role: "rowheader" }));
}

function kernelRow(kernel) {
  const cells = kernel.cells.map((text, n) => filled(
    element("td", NUMERIC_COLUMNS.includes(COLUMNS[n]) && "number", text), { role: "gridcell", "data-column": COLUMNS[n] },
  ));
  cells[0].title = nameOf(kernel);
  const row = element("tr", toneOf(kernel), cells);
  row.classList.toggle("member", table.outcomes.has(kernel.group));
  table.rows.set(kernel, row);
  kernelOfRow.set(row, kernel);
  return filled(row, { role: "row", tabindex: -1, "aria-selected": false });
}

function rowsBetween(first, end) {
  return table.kernels.slice(first, end).flatMap((kernel, n) => {
    const opensGroup = table.outcomes.has(kernel.group) && table.kernels[first + n - 1]?.group !== kernel.group;
    return opensGroup ? [headingRow(kernel), kernelRow(kernel)] : [kernelRow(kernel)];
  });
}

function drawAround(kernel) {
  table.first = Math.max(0, table.kernels.indexOf(kernel) - PAGE_ROWS);
  table.end = table.first + 2 * PAGE_ROWS;
  table.rows.clear();
  body.replaceChildren(...rowsBetween(table.first, table.end));
  const row = table.rows.get(kernel);
  const depth = row ? row.getBoundingClientRect().bottom - byId("table").getBoundingClientRect().top : 0;
  scroller.scrollTop = depth > scroller.clientHeight ? depth - scroller.clientHeight / 2 : 0;
}

function drawAhead() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (table.first > 0 && scrollTop < DRAW_AHEAD_PX) {
    const end = table.first;
    table.first = Math.max(0, end - PAGE_ROWS);
    body.prepend(...rowsBetween(table.first, end));
    scroller.scrollTop = scrollTop + scroller.scrollHeight - scrollHeight;
  } else if (table.end < table.kernels.length && scrollHeight - scrollTop - clientHeight < DRAW_AHEAD_PX) {
    body.append(...rowsBetween(table.end, table.end + PAGE_ROWS));
    table.end += PAGE_ROWS;
  }
}

// Scrolls the table, and not the page, until the row and any heading over it are clear of the header.
function reveal(row) {
  const upper = row.previousSibling?.matches(".group") ? row.previousSibling : row;
  const above = head.getBoundingClientRect().bottom - upper.getBoundingClientRect().top;
  const floor = scroller.getBoundingClientRect().top + scroller.clientTop + scroller.clientHeight;
  const below = row.getBoundingClientRect().bottom - floor;
  if (above > 0) scroller.scrollTop -= Math.ceil(above);
  else if (below > 0) scroller.scrollTop += Math.ceil(below);
}

// The selected row is the table's one stop for Tab.
function markSelected(kernel) {
  if (!table.rows.has(kernel)) drawAround(kernel);
  const before = body.querySelector('[aria-selected="true"]');
  if (before) filled(before, { tabindex: -1, "aria-selected": false });
  reveal(filled(table.rows.get(kernel), { tabindex: 0, "aria-selected": true }));
}

function drawTable(kernels, outcomes, selected) {
  Object.assign(table, { kernels, outcomes });
  drawAround(selected);
}

scroller.addEventListener("scroll", drawAhead);
