// Best sellers, by period, shop and category.

import { get, ifBuilt } from "./api.js";
import { bar } from "./charts.js";
import { h, number, time } from "./dom.js";
import { choice, viewForm } from "./forms.js";
import { names, picture, withDetails } from "./items.js";
import { PERIODS, periodTitle } from "./labels.js";
import { offsetIn, pager } from "./pager.js";
import { categoryPicker, hasShops, knownShop, shopPicker } from "./pickers.js";
import { link } from "./place.js";
import { empty, later, polled, Refusal, toSetUp } from "./states.js";

const PAGE = 20;
const CATEGORIES_ON_A_PAGE = 50;
const FIRST_PERIOD = "week";

export function sellers({ period = FIRST_PERIOD, shopid, category }) {
  const page = later(async () => {
    const controls = [
      choice("Sold in the last", "period", period, PERIODS),
      (shopid || (await hasShops())) && shopPicker("Shop", "shopid", shopid, { placeholder: "Every shop" }),
      categoryPicker("Category", "category", category, { placeholder: "Every category" }),
    ];
    return viewForm("sellers", controls, chosen);
  });
  return [h("p.lead", "Units sold, less returns, within seconds of each sale."), page];
}

async function chosen(parameters) {
  const { period = FIRST_PERIOD, shopid, category } = parameters;
  if (!periodTitle(period)) throw new Refusal(`There is no period “${period}”. Choose one above.`);
  const view = { period, shopid, category, offset: offsetIn(parameters), skipped: offsetIn(parameters, "skipped") };
  if (shopid) await knownShop(shopid);
  return polled(
    () => load(view),
    (found) => draw(found, view),
  );
}

async function load({ period, shopid, category, offset, skipped }) {
  const tree = await ifBuilt(
    get("api/v1/categories", { parent: category, offset: skipped, limit: CATEGORIES_ON_A_PAGE }),
  );
  if (category && !tree)
    throw new Refusal(
      "The catalog has no categories, so nothing can be ranked in one. Upload products that have them.",
    );
  const rank = await ifBuilt(get("admin/v1/top", { period, shopid, category, offset, limit: PAGE }));
  return { tree, rank: rank && { ...rank, as_of: time(rank.as_of), items: await withDetails(rank.items) } };
}

function draw({ tree, rank }, view) {
  if (!rank) return toSetUp("No sales yet", "Upload your past orders.");
  return h("div.sellers", ranking(rank, view), categories(tree, rank.way ?? [], view));
}

function ranking({ items, total, way, as_of }, view) {
  const { period, shopid, offset } = view;
  const title = [way?.at(-1).label ?? "Every category", shopid && `in shop ${shopid}`].filter(Boolean).join(" ");
  const row = (item) =>
    h(
      "li",
      h("span.rank", number(item.rank)),
      picture(item),
      names(item),
      h("span.measure", number(item.sold), bar(item.sold, items[0].sold)),
    );
  const longer =
    period !== "month" && h("a.button", { href: link("sellers", { ...view, period: "month" }) }, "Show 30 days");
  const nothing = empty(
    `Nothing sold in ${periodTitle(period)}`,
    "Older sales still count in builds, and show on each product's page.",
    longer,
  );
  return h(
    "section.card",
    { "aria-label": "Rank" },
    h("h2", { "data-focus": Boolean(way) }, title, h("small", `the ${periodTitle(period)} to ${as_of}`)),
    items.length ? h("ol.rows", items.map(row)) : !offset && nothing,
    pager("sellers", view, total, PAGE),
  );
}

function categories(tree, way, view) {
  const to = (category) => link("sellers", { period: view.period, shopid: view.shopid, category });
  const above = [{ label: "All" }, ...way].map(({ category, label }, depth) =>
    h("li", h("a", { href: to(category), "aria-current": depth === way.length && "true" }, label)),
  );
  const below = tree?.categories.map(({ category, label, children }) =>
    h("li.child", h("a", { href: to(category) }, label, children > 0 && h("small", { "aria-hidden": "true" }, "›"))),
  );
  return h(
    "section.card",
    { "aria-label": "Categories" },
    h("h2", "Categories"),
    tree
      ? [h("ul.tree", above, below), pager("sellers", view, tree.total, CATEGORIES_ON_A_PAGE, "skipped")]
      : h("p.quiet", "The catalog has none."),
  );
}
