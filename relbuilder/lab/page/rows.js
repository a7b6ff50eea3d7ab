// Rows as a table.

import { counted, element } from "./elements.js";

export const rowCount = ({ cells, count }) =>
  count === null ? `over ${counted(cells.length, "row")}` : counted(count, "row");

/** `cells` has the first of `count` rows, which is null if unknown. A cell is null for NULL. */
export function rowsTable({ columns, cells, count }, name) {
  const align = columns.map((column) => (column.is_number ? "number" : ""));
  const header = columns.map((x, i) => element("th", { scope: "col", class: align[i] }, x.name));
  const cell = (text, i) =>
    element("td", { class: text === null ? `null ${align[i]}` : align[i] }, text ?? "NULL");
  const isCut = cells.length !== count;
  const footer = isCut ? `Only the first ${counted(cells.length, "row")} are shown.` : "No rows";
  return element(
    "div",
    { class: "rows", role: "group", "aria-label": name, tabindex: 0 },
    element(
      "table",
      {},
      element("thead", {}, element("tr", {}, header)),
      element(
        "tbody",
        {},
        cells.map((row) => element("tr", {}, row.map(cell))),
      ),
    ),
    (isCut || !count) && element("p", { class: "quiet" }, footer),
  );
}
