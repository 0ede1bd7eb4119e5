// Best sellers by shop and by category, and what one item has sold.

import { get, path } from "./api.js";
import { bar, columns, figures } from "./charts.js";
import { h, number, time } from "./dom.js";
import { field, form } from "./forms.js";
import { names, neighboursOf, picture, spelled, withDetails } from "./items.js";
import { pager } from "./pager.js";
import { go, link } from "./place.js";
import { empty, later } from "./states.js";

const PAGE = 20;
const MOST_CATEGORIES = 500;

/** `of` is the shop of `itemid`, and `in` the way down the categories, as JSON. */
export function sellers(parameters) {
  const { shopid, offset } = parameters;
  const page = later(async () => {
    const way = JSON.parse(parameters.in ?? "[]");
    const view = { shopid, in: parameters.in, offset };
    const rank = await (way.length ? ofCategory(way.at(-1), offset) : ofShops(shopid));
    const chosen = parameters.itemid ? { itemid: parameters.itemid, shopid: parameters.of } : rank.items[0];
    return h(
      "div.sellers",
      h(
        "section.card",
        { "aria-label": "Choose" },
        shopForm(shopid),
        later(() => browser(way), noCatalog),
      ),
      h("section.card", { "aria-label": "Rank" }, await ranking(rank, view, chosen)),
      chosen &&
        h(
          "section.card",
          { "aria-label": "Sales" },
          later(() => sales(chosen, way, !!parameters.itemid)),
        ),
    );
  }, noSales);
  return [h("p.lead", "Units sold, less returns, within seconds of each sale."), page];
}

function noSales() {
  return empty(
    "No sales yet",
    "Load a file with a time and an item on each line, then reload:",
    "tinyrec sales load sales.csv",
  );
}

function noCatalog() {
  return empty("No categories yet", "Put the items in some:", "tinyrec sales catalog catalog.csv");
}

function shopForm(shopid) {
  return form(
    "Show",
    (values) => go("sellers", values),
    field("Shop", "shopid", shopid, { placeholder: "every shop" }),
  );
}

async function ofShops(shopid) {
  const { items, as_of } = await get(shopid ? path`api/v1/shops/${shopid}/top` : "admin/v1/top", { limit: PAGE });
  const title = shopid ? `Shop ${shopid}` : "Every shop";
  return { title, period: "24 hours", as_of, items: items.map((item) => ({ shopid, ...item })), total: 0 };
}

async function ofCategory([category, label], offset) {
  const found = await get(path`api/v1/categories/${category}/rank`, { offset, limit: PAGE });
  return { title: label, period: "7 days", ...found };
}

async function browser(way) {
  const { categories, total } = await get("api/v1/categories", { parent: way.at(-1)?.[0], limit: MOST_CATEGORIES });
  const to = (steps) => link("sellers", { in: steps.length > 0 && JSON.stringify(steps) });
  const above = [["", "All"], ...way].map(([category, label], depth) => {
    const attributes = { id: `category-${category}`, href: to(way.slice(0, depth)) };
    return h("li", h("a", { ...attributes, "aria-current": depth === way.length && "true" }, label));
  });
  const below = categories.map(({ category, label, children }) => {
    const attributes = { id: `category-${category}`, href: to([...way, [category, label]]) };
    return h("li.child", h("a", attributes, label, children > 0 && h("small", { "aria-hidden": "true" }, "›")));
  });
  const rest = total > categories.length && h("p.quiet", `And ${number(total - categories.length)} more.`);
  return [h("h2", "Categories"), h("ul.tree", above, below), rest];
}

async function ranking({ title, period, as_of, items, total }, view, chosen) {
  const rows = (await withDetails(items)).map((item) => {
    const href = link("sellers", { ...view, itemid: item.itemid, of: item.shopid });
    return h(
      spelled(item) === spelled(chosen) ? "li.chosen" : "li",
      h("span.rank", item.rank),
      picture(item),
      names(item, href),
      h("span.measure", number(item.sold), bar(item.sold, items[0].sold)),
    );
  });
  const advice = "To look at older sales, pin the server's clock:";
  return [
    h("h2", title, h("small", `the ${period} to ${time(as_of)}`)),
    rows.length ? h("ol.rows", rows) : empty(`Nothing sold in ${period}`, advice, "tinyrec serve --now TIME"),
    pager("sellers", view, total, PAGE),
  ];
}

async function sales({ itemid, shopid }, way, wasAskedFor) {
  const [[item], totals] = await Promise.all([
    withDetails([{ itemid, shopid }]),
    get(path`api/v1/items/${itemid}/sales`, { shopid }),
  ]);
  const labelOf = (category) => new Map(way).get(category) ?? category;
  const places = totals.ranks.map(({ category, rank }) => h("span.tag", `no. ${number(rank)} in ${labelOf(category)}`));
  return [
    h(
      "div.with-picture",
      picture(item),
      h(
        "div.names",
        h("h2", { tabindex: -1, "data-focus": wasAskedFor }, item.title ?? itemid),
        h("code", shopid ? spelled(item) : `${itemid}, in every shop`),
      ),
      shopid && h("a.button", { href: neighboursOf(item) }, "Neighbours"),
    ),
    figures({ "24 hours": totals.day, "7 days": totals.week, "30 days": totals.month, ever: totals.lifetime }),
    later(() => chart(itemid, shopid)),
    h("p.tags", places),
  ];
}

async function chart(itemid, shopid) {
  const { days } = await get(path`admin/v1/sales/${itemid}`, { shopid });
  const day = (iso) => new Date(iso).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  const points = days.map(({ until, sold }) => ({ label: day(until), value: sold }));
  return columns("Units in each 24 hours", points, ["Ending on", "Units"]);
}
