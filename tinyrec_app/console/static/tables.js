// Tables: plain, sortable, and as a CSV file.
//
// A cell of a sortable table or of a file is text, a number, null, or `{ value, shown }`.

import { action } from "./actions.js";
import { fill, h, number, refill } from "./dom.js";
import { saveFile } from "./downloads.js";

const FIGURE = /^(?=.*\d)([\d.,%+−< -]|to){1,32}$/;
// As in tinyrec/readers/spreadsheets.py. Some spreadsheets begin a new cell at a semicolon.
const BEFORE_FORMULA = /(?:^|(?<=[;\t\r\n]))(?=[ "]*(?![-+]?[0-9.]+$)[-+=@\t\r])/g;
const compareTexts = new Intl.Collator("en", { numeric: true }).compare;

/** The rows are stacked on a phone, where each cell shows its own heading. */
export function table(headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  return h("table", h("thead", h("tr", head)), tableBody(headings, rows));
}

function tableBody(headings, rows) {
  const cell = (content, n) => {
    const element = h("td", { "data-label": headings[n] }, content);
    element.classList.toggle("figure", FIGURE.test(element.textContent));
    return element;
  };
  return h(
    "tbody",
    rows.map((cells) => h("tr", cells.map(cell))),
  );
}

/**
 * A table that sorts by any column, as the children of a card. The tab remembers its order under `name`.
 *
 * Until a column is chosen, the rows are sorted by the heading `sortedBy`, or else stay as they are given. With `most`,
 * only so many rows are shown. With `fileName`, a button exports all of them.
 */
export function sortableTable(name, headings, rows, { sortedBy, most = Infinity, fileName } = {}) {
  const [controls, shown] = [h("div.sorting"), h("table.sortable")];
  const isOfNumbers = (heading) => rows.some((cells) => typeof valueOf(cells[headings.indexOf(heading)]) === "number");
  const usualOrder = (heading) => ({ heading, descending: isOfNumbers(heading) });
  const remembered = JSON.parse(sessionStorage.getItem(`order of ${name}`));
  let order = headings.includes(remembered?.heading) ? remembered : usualOrder(sortedBy);

  function choose(heading) {
    order = heading === order.heading ? { heading, descending: !order.descending } : usualOrder(heading);
    sessionStorage.setItem(`order of ${name}`, JSON.stringify(order));
    draw();
  }

  function draw() {
    const direction = order.descending ? "descending" : "ascending";
    const head = headings.map((heading) =>
      h(
        "th",
        { scope: "col", "aria-sort": heading === order.heading && direction },
        h("button", { type: "button", onclick: () => choose(heading) }, heading),
      ),
    );
    const first = sorted(headings, rows, order).slice(0, most);
    const body = first.map((cells) => cells.map(shownAs));
    refill(shown, h("thead", h("tr", head)), tableBody(headings, body));
    columns.value = order.heading ?? "";
    reverse.hidden = !order.heading;
    const words = isOfNumbers(order.heading) ? ["Least first", "Most first"] : ["A to Z", "Z to A"];
    fill(reverse, words[Number(order.descending)]);
  }

  // A phone hides the headings, so it gets these instead.
  const columns = h(
    "select",
    { "aria-label": "Sort by", onchange: () => choose(columns.value) },
    headings.map((heading) => h("option", { value: heading }, heading)),
  );
  const reverse = h("button", { type: "button", title: "Reverse the order", onclick: () => choose(order.heading) });
  fill(controls, h("label", h("span", "Sort by"), columns), reverse);
  draw();
  const exported = () => sorted(headings, rows, order);
  const rest = rows.length > most && `And ${number(rows.length - most)} more${fileName ? ", which the CSV has" : ""}.`;
  return [
    controls,
    shown,
    rest && h("p.quiet", rest),
    fileName &&
      h(
        "div.buttons",
        action("Export CSV", () => downloadCsv(fileName, headings, exported())),
      ),
  ];
}

/** Cells without a value come last in both directions. */
function sorted(headings, rows, { heading, descending }) {
  const column = headings.indexOf(heading);
  if (column < 0) return rows;
  return rows.toSorted((one, other) => {
    const [a, b] = [valueOf(one[column]), valueOf(other[column])];
    if (a === null || b === null) return (a === null) - (b === null);
    const difference = typeof a === "number" && typeof b === "number" ? a - b : compareTexts(a, b);
    return descending ? -difference : difference;
  });
}

function valueOf(cell) {
  return (cell?.constructor === Object ? cell.value : cell) ?? null;
}

function shownAs(cell) {
  if (cell?.constructor === Object) return cell.shown;
  return typeof cell === "number" ? number(cell, Number.isInteger(cell) ? 0 : 2) : (cell ?? "–");
}

/** Saves the cells' values in a file that is safe to open in a spreadsheet. `name` may be any words. */
export function downloadCsv(name, headings, rows) {
  const lines = [headings, ...rows].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  // Without the byte order mark, Excel misreads all but ASCII.
  saveFile(`${name}.csv`, `\ufeff${lines.join("")}`, "text/csv");
}

function csvCell(cell) {
  const value = valueOf(cell);
  if (typeof value !== "string") return value ?? "";
  const text = value.replace(BEFORE_FORMULA, "'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
