// Tables.

import { h } from "./dom.js";

/** The rows are stacked on a phone, where each cell shows its own heading. */
export function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell, n) => h("td", { "data-label": headings[n] }, cell)),
    ),
  );
  return h("table", h("thead", head), h("tbody", body));
}
