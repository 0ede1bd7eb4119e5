// Try a request: each list that the mixer was given, beside the one that it made.

import { get, query } from "./api.js";
import { count, h } from "./dom.js";
import { check, choice, field, numberField, showIf, slotChoices, viewForm } from "./forms.js";
import { measure, names, picture, strength } from "./items.js";
import { PERIODS, STRATEGY_CHOICES, uses } from "./labels.js";
import {
  exampleProduct,
  hasShops,
  knownProduct,
  personPicker,
  productPicker,
  productsPicker,
  shopPicker,
} from "./pickers.js";
import { link } from "./place.js";
import { later, polled, toSetUp } from "./states.js";
import { SOURCES } from "./strategies.js";
import { leftOutTag, notice, pinWarnings, sourceTag, trace, whoAndWhat } from "./traces.js";

const OF_SOME_STRATEGIES = ["recent", "cart", "repeats", "period", "min_degree"];
const FOR_A_SLOT_TO_SAY = ["strategy", "period", "min_degree", "limit", "fill", "repeats"];
const LEAST_SHOWN = 10;
const REFRESH_MS = 10_000;

export function request(parameters) {
  const page = later(async () => {
    const [{ slots }, inShops, example] = await Promise.all([get("admin/v1/slots"), hasShops(), exampleProduct()]);
    const asked = Object.keys(parameters).length ? parameters : { item: example, limit: 10 };
    if (asked !== parameters) history.replaceState(null, "", link("try", asked));
    const [choose, result] = viewForm("try", controls(asked, slots, inShops), (given) => answer(given, example));
    const fields = choose.querySelector("form");
    fields.addEventListener("change", () => showWhatMatters(fields, slots), { capture: true });
    showWhatMatters(fields, slots);
    return [choose, result];
  });
  return [h("p.lead", "See what a page would get, where each product came from, and what the rules left out."), page];
}

function controls(asked, slots, inShops) {
  return [
    productPicker("Product", "item", asked.item, { placeholder: "None" }),
    inShops && shopPicker("Shop", "shopid", asked.shopid, { placeholder: "Every shop" }),
    personPicker("Customer", "person", asked.person, { placeholder: "A stranger", takesUnknown: true }),
    slots.length > 0 && choice("Slot", "slot", asked.slot, slotChoices(slots, "None")),
    choice("Strategy", "strategy", asked.strategy, STRATEGY_CHOICES),
    productsPicker("Visit so far", "recent", asked.recent),
    productsPicker("Cart", "cart", asked.cart),
    choice("Sold in the last", "period", asked.period, PERIODS),
    numberField("Clicked by at least", "min_degree", asked.min_degree ?? 1),
    numberField("Products", "limit", asked.limit ?? 10, 50),
    field("Filter", "filter", asked.filter, { placeholder: "price < 5" }),
    check("Top up", "fill", asked.fill === "true"),
    check("Repeats", "repeats", asked.repeats === "true"),
  ];
}

function showWhatMatters(fields, slots) {
  const control = (name) => fields.querySelector(`[name=${name}]`);
  const slot = slots.find(({ name }) => name === control("slot")?.value);
  const strategy = slot?.strategy ?? control("strategy").value;
  for (const name of new Set([...OF_SOME_STRATEGIES, ...FOR_A_SLOT_TO_SAY])) {
    const isSlots = slot && FOR_A_SLOT_TO_SAY.includes(name);
    showIf(control(name), !isSlots && (!OF_SOME_STRATEGIES.includes(name) || uses(strategy, name)));
  }
  if (control("shopid")) showIf(control("shopid"), !control("item").value);
}

async function answer({ item, person, recent, cart, ...others }, example) {
  if (!example) return toSetUp("No recommendations yet", "Upload your products and orders, and build.");
  if (item) await knownProduct(item);
  const parameters = {
    ...others,
    ...whoAndWhat({ item, person }),
    recent: recent?.split("\n"),
    cart: cart?.split("\n"),
  };
  const url = `api/v1/recommend${query(parameters)}`;
  const draw = (reply) => [
    notice({ ...reply, notes: [...reply.notes, ...pinWarnings(reply)] }),
    h(
      "div.lists",
      mixed(reply.items),
      Object.entries(reply.lists)
        .filter(([source, list], n) => !n || isUsed(source, list))
        .map(([source, list]) => recalled(source, list, reply.items.length)),
    ),
    h("p.quiet", "The request: ", h("a", { href: url }, h("code", `/${url}`))),
  ];
  return polled(() => trace(parameters), draw, REFRESH_MS);
}

function isUsed(source, list) {
  return source === "user" || list.some(({ position, left_out }) => position || left_out);
}

function mixed(items) {
  const rows = items.map((item, n) => row(item, items, n + 1, sourceTag(item.source)));
  return column("mixed", "Mixed", `the reply: ${count(items.length, "product")}`, rows);
}

function recalled(source, list, listed) {
  const items = list.map(({ item }) => item);
  const rows = list.map(({ item, position, left_out }, n) => {
    const fate = position ? sourceTag(source, `listed no. ${position}`) : leftOutTag(left_out);
    return row(item, items, n + 1, fate, !position && left_out);
  });
  const rest = rows.splice(Math.max(LEAST_SHOWN, listed));
  const more =
    rest.length > 0 && h("details", { id: `more-${source}` }, h("summary", `${rest.length} more`), h("ol.rows", rest));
  return column(`from-${source}`, SOURCES[source].title, SOURCES[source].measure, rows, more);
}

function column(kind, title, subtitle, rows, more) {
  const list = rows.length ? h("ol.rows", rows) : h("p.quiet", "Nothing.");
  return h(`section.card.list.${kind}`, { "aria-label": title }, h("h2", title, h("small", subtitle)), list, more);
}

function row(item, among, rank, tag, isLeftOut) {
  const most = Math.max(...among.filter(({ source }) => source === item.source).map(strength));
  return h(
    isLeftOut ? "li.left-out" : "li",
    h("span.rank", rank),
    picture(item),
    names(item),
    measure(item, most),
    h("p.reason", tag, item.reason),
  );
}
