// What an upload would do, or has done: its counts, its first rows, and the rows that were not used.

import { asSentence } from "./api.js";
import { count, h, money, number, price } from "./dom.js";
import { picture, shownId } from "./items.js";
import { table } from "./tables.js";

export function previewOf(report, { timezone: timeZone = "UTC" }) {
  const { products, orders } = report;
  const when = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
  return [
    products && [
      productFigures(report),
      h(
        "ul.upload-products",
        products.sample.map((one) => productTile(one, products.currency)),
      ),
    ],
    orders && [orderFigures(report, when), h("div.card.plain", salesTable(orders.sample, when))],
    remarks(report),
  ];
}

/** The words of the button that loads. */
export function loadLabel({ products, orders }) {
  if (orders) return "Load these orders";
  return products.removed ? `Load, and remove ${count(products.removed, "product")}` : "Load these products";
}

export function outcomeOf(report) {
  const { products, orders } = report;
  const counts = products
    ? { added: products.added, changed: products.changed, removed: products.removed }
    : {
        added: orders.added,
        replaced: orders.replaced,
        "taken back": orders.taken_back,
        "stored already": orders.known,
      };
  const [first, ...others] = Object.entries(counts);
  const words = [`${count(first[1], products ? "product" : "order line")} added`];
  for (const [what, many] of others) if (many) words.push(`${number(many)} ${what}`);
  const recent = orders?.recent > 0 && count(orders.recent, "recent order");
  const inResults = !recent
    ? ""
    : orders.counts_in_results
      ? ` Results and experiments now count ${recent}.`
      : ` Results and experiments leave out ${recent}. To change that, upload the files again.`;
  return [h("p.notice.good", { role: "status" }, `Loaded: ${words.join(", ")}.${inResults}`), remarks(report)];
}

/** A figure that is zero is left out, unless it is one of the first two. */
function figures(pairs) {
  const shown = pairs.filter(([, value], n) => value || n < 2);
  return h(
    "dl.figures",
    shown.map(([name, value]) => h("div", h("dt", name), h("dd", typeof value === "number" ? number(value) : value))),
  );
}

function productFigures({ records, products }) {
  return figures([
    ["Rows", records],
    ["New products", products.added],
    ["To change", products.changed],
    ["To remove", products.removed],
    ["Cannot be bought", products.unavailable],
    ["In the catalog afterwards", products.items],
  ]);
}

function orderFigures({ records, orders }, when) {
  return figures([
    ["Rows", records],
    ["New order lines", orders.added],
    ["Stored already", orders.known],
    ["To replace", orders.replaced],
    ["To take back", orders.taken_back],
    ["Returns", orders.returns],
    ["From", orders.first && when(orders.first)],
    ["To", orders.last && when(orders.last)],
  ]);
}

function titled(item) {
  return { ...item, title: item.title || undefined };
}

function productTile(product, currency) {
  const { title, brand, category, stock, available, attributes } = product;
  const facts = [brand, ...category, stock !== null && `${number(stock)} in stock`];
  facts.push(...Object.entries(attributes).map(([name, value]) => `${name}: ${value}`));
  return h(
    "li",
    picture(titled(product)),
    h(
      "div",
      title ? h("strong", title) : h("span.quiet", "No title"),
      h("code.quiet", shownId(product)),
      product.price !== null &&
        h(
          "span",
          price(product.price, currency),
          " ",
          product.old_price !== null && h("s.quiet", price(product.old_price, currency)),
        ),
      h("small", facts.filter(Boolean).join(" · ")),
      !available && h("span.tag.bad", "cannot be bought"),
    ),
  );
}

function salesTable(sales, when) {
  const cellsOf = (sale) => [
    h("div.with-picture", picture(titled(sale)), h("span.names", sale.title, h("code", shownId(sale)))),
    when(sale.time),
    [number(sale.quantity), " ", sale.is_cancelled && h("span.tag.bad", "cancelled")],
    sale.price === null ? "–" : money(sale.price),
    sale.order || "–",
    sale.buyer || "–",
  ];
  return table(["Product", "When", "Quantity", "Price", "Order", "Customer"], sales.map(cellsOf));
}

function remarks({ bad, conflicts, left_out, doubts, notes }) {
  const leftOut = Object.fromEntries(
    Object.entries(left_out).map(([reason, rows]) => [reason, { count: rows, examples: [] }]),
  );
  return [
    findings("Skipped as bad", bad, "bad"),
    findings("Not used", conflicts ? { "it has the id of a stored sale, and says otherwise": conflicts } : {}, "bad"),
    findings("Left out", leftOut),
    findings("Used, but worth a look", doubts),
    notes.map((note) => h("p.notice", asSentence(note))),
  ];
}

function findings(title, byReason, tone = "") {
  const exampleOf = ({ path, line, detail }) => h("li", `${path}, line ${line}`, detail && [": ", h("code", detail)]);
  const reasons = Object.entries(byReason).map(([reason, { count: rows, examples }]) =>
    h("div", h("p", `${count(rows, "row")}: ${reason}`), h("ul.quiet", examples.map(exampleOf))),
  );
  return reasons.length ? h(`div.notice.findings${tone && `.${tone}`}`, h("strong", title), reasons) : null;
}
