// Try a request: each list that the mixer was given, beside the one that it made.

import { get, orElse, query } from "./api.js";
import { count, h } from "./dom.js";
import { examples } from "./examples.js";
import { check, choice, field, form, numberField, PERIODS, showIf, slotChoices, STRATEGY_CHOICES, uses } from "./forms.js";
import { leftOut, measure, names, neighboursOf, picture, strength, typed } from "./items.js";
import { go } from "./place.js";
import { empty, later, noClicks } from "./states.js";
import { SOURCES } from "./strategies.js";

const OF_SOME_STRATEGIES = ["recent", "cart", "repeats", "period", "min_degree"];
const FOR_A_SLOT_TO_SAY = ["strategy", "period", "min_degree", "limit", "fill", "repeats"];
const LEAST_SHOWN = 10;

export function request(parameters) {
  const page = later(async () => {
    const isGiven = Object.keys(parameters).length > 0;
    const asking = isGiven ? Promise.resolve(parameters) : anExample();
    const [asked, { slots }] = await Promise.all([orElse(asking, {}), orElse(get("admin/v1/slots"), { slots: [] })]);
    const lacking = (error) => empty("Not built yet", error.message.replaceAll("`", ""));
    return [h("section.card", controls(asked, slots)), later(() => asking.then(answer), isGiven ? lacking : noClicks)];
  });
  return [h("p.lead", "See what a page would get, where each item came from, and what the rules left out."), page];
}

async function anExample() {
  const { items, users } = await examples();
  return { shopid: items[0]?.shopid, itemid: items[0]?.itemid, userid: users[0], limit: "10" };
}

function controls(asked, slots) {
  const fields = form(
    "Recommend",
    (values) => go("try", { ...values, ...typed(values.shopid, values.itemid) }),
    field("Shop", "shopid", asked.shopid),
    field("Item", "itemid", asked.itemid),
    field("User", "userid", asked.userid),
    slots.length > 0 && choice("Slot", "slot", asked.slot, slotChoices(slots, "none")),
    choice("Strategy", "strategy", asked.strategy, STRATEGY_CHOICES),
    field("Visit so far", "recent", asked.recent, { placeholder: "SHOP:ITEM, …" }),
    field("Cart", "cart", asked.cart, { placeholder: "SHOP:ITEM, …" }),
    choice("Sold in", "period", asked.period, PERIODS),
    numberField("Min. degree", "min_degree", asked.min_degree ?? 1),
    numberField("Limit", "limit", asked.limit ?? 10, 50),
    field("Filter", "filter", asked.filter, { placeholder: "price < 5" }),
    check("Fill", "fill", asked.fill === "true"),
    check("Repeats", "repeats", asked.repeats === "true"),
  );
  function showWhatMatters() {
    const { slot, strategy } = fields.elements;
    const ranking = slots.find(({ name }) => name === slot?.value)?.strategy ?? strategy.value;
    for (const name of ["recent", "cart", ...FOR_A_SLOT_TO_SAY]) {
      const isSlots = Boolean(slot?.value) && FOR_A_SLOT_TO_SAY.includes(name);
      showIf(fields.elements[name], !isSlots && (!OF_SOME_STRATEGIES.includes(name) || uses(ranking, name)));
    }
  }
  fields.addEventListener("change", showWhatMatters);
  showWhatMatters();
  return fields;
}

async function answer(asked) {
  const items = (text) => text?.split(",").map((item) => item.trim());
  const parameters = { ...asked, recent: items(asked.recent), cart: items(asked.cart) };
  const reply = await get("admin/v1/trace", parameters);
  const given = Object.entries(reply.lists).filter(([source, list], n) => !n || isUsed(source, list));
  const { experiment, variant } = reply.tracking ?? {};
  const notes = [
    reply.degraded.includes("rules") && "The rules cannot be read.",
    reply.degraded.includes("catalog") && "The catalog cannot be read.",
    variant && `In the experiment ${experiment}, this id gets the variant ${variant}.`,
    ...reply.notes,
  ].filter(Boolean);
  const url = `api/v1/recommend${query(parameters)}`;
  return [
    notes.length > 0 && h(reply.degraded.length ? "p.notice.bad" : "p.notice", notes.join(" ")),
    h(
      "div.lists",
      mixed(reply.items),
      given.map(([source, list]) => recalled(source, list, reply.items.length)),
    ),
    h("p.quiet", "The request: ", h("a", { href: url }, h("code", `/${url}`))),
  ];
}

function isUsed(source, list) {
  return source === "user" || list.some(({ position, left_out }) => position || left_out);
}

function mixed(items) {
  const rows = items.map((item, n) => row(item, items, n + 1, h(`span.tag.from-${item.source}`, item.source)));
  return column("mixed", "Mixed", `the reply: ${count(items.length, "item")}`, rows);
}

function recalled(source, list, listed) {
  const items = list.map(({ item }) => item);
  const rows = list.map(({ item, position, left_out }, n) => {
    const fate = position ? h(`span.tag.from-${source}`, `listed no. ${position}`) : leftOut(left_out);
    return row(item, items, n + 1, fate, !position && left_out);
  });
  const rest = rows.splice(Math.max(LEAST_SHOWN, listed));
  const more = rest.length > 0 && h("details", h("summary", `${rest.length} more`), h("ol.rows", rest));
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
    names(item, neighboursOf(item)),
    measure(item, most),
    h("p.reason", tag, item.reason),
  );
}
