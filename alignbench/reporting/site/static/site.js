// Sorting and filtering. Without this script every table is still there, in rank order.
"use strict";

function sortByColumn(table, header) {
  // The first click puts the best value first, and each further click reverses the order.
  const order = header.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : header.dataset.firstOrder === "descending";
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const body = table.tBodies[0];
  const rows = [...body.rows];
  const getCell = (row) => row.cells[header.cellIndex];
  const getValue = (row) => {
    const cell = getCell(row);
    return cell.matches("th") ? NaN : parseFloat(cell.dataset.value ?? cell.textContent);
  };
  const valuedRows = rows.filter((row) => !Number.isNaN(getValue(row)));
  const compareRows = valuedRows.length
    ? (a, b) => getValue(a) - getValue(b)
    : (a, b) => getCell(a).textContent.localeCompare(getCell(b).textContent, "en", { numeric: true });
  const sorted = (valuedRows.length ? valuedRows : rows).sort(descending ? (a, b) => compareRows(b, a) : compareRows);
  body.prepend(...sorted); // Rows without a value stay last in both directions.
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortByColumn(table, header));
  }
}

// Overlay scrollbars are invisible, so a table that is clipped at a column's edge looks complete.
for (const container of document.querySelectorAll(".scroll")) {
  const hint = Object.assign(document.createElement("p"), { className: "note overflow-hint", hidden: true });
  hint.textContent = "Scroll sideways for more columns.";
  container.after(hint);
  new ResizeObserver(() => {
    hint.hidden = container.scrollWidth <= container.clientWidth + 1;
  }).observe(container);
}

for (const filter of document.querySelectorAll(".filter")) {
  filter.hidden = false;
  filter.addEventListener("input", (event) => {
    const query = event.target.value.trim().toLowerCase();
    const names = [...filter.parentElement.querySelectorAll("tbody .name")];
    for (const name of names) name.parentElement.hidden = !name.textContent.toLowerCase().includes(query);
    const hasMatch = names.some((name) => !name.parentElement.hidden);
    filter.querySelector("output").value = hasMatch ? "" : `No ${filter.dataset.noun} matches “${event.target.value.trim()}”.`;
  });
}
