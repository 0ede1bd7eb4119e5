// A product: its stock, price and sales, every rule that touches it, and the lists on its page.

import { action } from "./actions.js";
import { get, ifBuilt, path } from "./api.js";
import { columns, figures } from "./charts.js";
import { h, number, price, time } from "./dom.js";
import { viewForm } from "./forms.js";
import { listsFor } from "./item-lists.js";
import { NO_SHOP, picture, shopLink, shownId, spelled, tiles, titleOf } from "./items.js";
import { knownProduct, productPicker } from "./pickers.js";
import { link } from "./place.js";
import { changeRules, checked, ruleTable, where } from "./rule-table.js";
import { polled, toSetUp } from "./states.js";

const STRATEGIES = ["bought_together", "similar", "viewed_then_bought", "degree", "session"];
const FIRST_CHOICES = 24;
const MOST_RULES = 200;
const MOST_SKUS = 200;
const SALES_REFRESH_MS = 15_000;

export function products({ item }) {
  return [
    h("p.lead", "Find a product by its title or its id."),
    viewForm("products", productPicker("Product", "item", item), ({ item }) => (item ? product(item) : firstChoices())),
  ];
}

async function firstChoices() {
  const { items, currency } = await get("admin/v1/find/items", { limit: FIRST_CHOICES });
  if (!items.length) return toSetUp("No products yet", "Upload your shop's export of products.");
  return [
    h("h2", "Or start from one of these"),
    tiles(items, (item) => item.price != null && h("b", price(item.price, currency))),
  ];
}

async function product(spelling) {
  const { shopid, itemid } = await knownProduct(spelling);
  const item = spelled({ shopid, itemid });
  async function load() {
    const found = await knownProduct(item);
    const ids = [itemid, ...(found.record?.skus ?? []).slice(0, MOST_SKUS)];
    const { rules, total } = await get("admin/v1/rules", {
      item: ids.map((id) => spelled({ shopid, itemid: id })),
      limit: MOST_RULES,
    });
    return { ...found, rules: await checked(rules), total };
  }
  const sales = polled(() => salesOf(shopid, itemid), salesCharts, SALES_REFRESH_MS);
  return [
    h(
      "div.product",
      polled(load, (found) => [heading(found), rulesCard(found)]),
      h("section.card", { "aria-label": "Sales" }, h("h2", "Units sold"), sales),
    ),
    listsFor({ item }, STRATEGIES),
  ];
}

function heading({ record, shopid, itemid, listable, categories, currency, has_shops, rules }) {
  const item = { ...record, shopid, itemid };
  const hiddenIn = placesThatHide(
    item,
    rules.map(({ rule }) => rule),
  );
  const whyUnlisted = !record ? "not in the catalog" : record.withdrawn ? "no longer on sale" : "cannot be bought";
  const tags = [
    !listable && h("span.tag.bad", `never listed: ${whyUnlisted}`),
    hiddenIn.map((slot) => h("span.tag.bad", `hidden ${where(slot)}`)),
    listable && !hiddenIn.length && h("span.tag.good", "can be listed"),
  ];
  const money = (value) => (value == null ? "–" : price(value, currency));
  const facts = Object.entries({
    Brand: record?.brand,
    Categories: categories.map(({ category, path }) =>
      h("a", { href: link("sellers", { category, period: "week" }) }, path),
    ),
    Tags: record?.tags.join(", "),
    SKUs: record?.skus.join(", "),
    "Variant of": record?.group,
    Added: record?.added && time(record.added),
    ...Object.fromEntries(Object.entries(record?.attributes ?? {}).map(([name, value]) => [name, String(value ?? "")])),
  }).filter(([, value]) => value?.length);
  return h(
    "section.card",
    { "aria-label": "Product" },
    h(
      "div.hero",
      picture(item),
      h("div.names", h("h2", { "data-focus": true }, titleOf(item)), h("code", shownId(item)), h("p.tags", tags)),
    ),
    figures({
      Price: money(record?.price),
      ...(record?.old_price != null && { "Old price": money(record.old_price) }),
      Stock: record?.stock ?? (record?.available === false ? "Sold out" : "Not counted"),
    }),
    facts.length > 0 &&
      h(
        "dl.placeholders.facts",
        facts.map(([name, value]) => [h("dt", name), h("dd", value)]),
      ),
    h("div.buttons", hideOrUnhide(item, rules, has_shops), shopLink(item)),
  );
}

/** Slots by name, or only "" if it is hidden everywhere. To hide all of its SKUs hides a product too. */
function placesThatHide({ itemid, shopid, skus = [] }, rules) {
  const hidesIn = (slot) => {
    const holding = rules.filter((rule) => ["", slot].includes(rule.slot) && [shopid, ""].includes(rule.shopid));
    const hides = (id) => holding.some((rule) => rule.kind === "hide" && rule.itemid === id);
    return holding.some(({ kind }) => kind === "hide_shop") || hides(itemid) || (skus.length > 0 && skus.every(hides));
  };
  return hidesIn("") ? [""] : [...new Set(rules.map(({ slot }) => slot))].filter(hidesIn);
}

/** It adds or removes one rule. Lists and other rules keep their own say, and have their own buttons. */
function hideOrUnhide({ shopid, itemid }, rules, hasShops) {
  const isSingleHide = ({ rule }) => rule.kind === "hide" && rule.itemid === itemid && !rule.slot && !rule.list;
  const singles = rules.filter(isSingleHide).map(({ rule }) => rule);
  const own = singles.find((rule) => rule.shopid === shopid) ?? singles.find((rule) => !rule.shopid);
  const rule = own ?? { kind: "hide", itemid, shopid: shopid === NO_SHOP ? "" : shopid };
  const scope = hasShops ? (rule.shopid ? ` in shop ${rule.shopid}` : " in every shop") : "";
  return action(`${own ? "Unhide" : "Hide"}${scope}`, () => changeRules({ [own ? "remove" : "add"]: [rule] }), {
    id: "toggle",
  });
}

function rulesCard({ rules, total }) {
  return h(
    "section.card",
    { "aria-label": "Its rules" },
    h("h2", "Rules that touch it"),
    rules.length ? ruleTable(rules) : h("p.quiet", "There are none."),
    total > rules.length && h("p.quiet", `And ${number(total - rules.length)} more, which Rules can find.`),
  );
}

function salesOf(shopid, itemid) {
  const asked = [path`api/v1/items/${itemid}/sales`, path`admin/v1/sales/${itemid}`].map((route) =>
    get(route, { shopid }),
  );
  return ifBuilt(Promise.all(asked));
}

function salesCharts(found) {
  if (!found) return h("p.quiet", "No orders have been uploaded or tracked yet.");
  const [totals, { days }] = found;
  const day = (iso) => new Date(iso).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  const points = days.map(({ until, sold }) => ({ label: day(until), value: sold }));
  const place = ({ category, label, rank }) =>
    h("a.tag", { href: link("sellers", { category, period: "week" }) }, `no. ${number(rank)} in ${label}`);
  return [
    figures({ "24 hours": totals.day, "7 days": totals.week, "30 days": totals.month, Ever: totals.lifetime }),
    days.some(({ sold }) => sold) && columns("Units in each 24 hours", points, ["Ending on", "Units"]),
    totals.ranks.length > 0 && h("p.tags", h("small", "This week:"), totals.ranks.map(place)),
  ];
}
