// An item's neighbours, each of which leads on to its own.

import { get, orElse } from "./api.js";
import { h } from "./dom.js";
import { examples } from "./examples.js";
import { field, form } from "./forms.js";
import {
  leftOut,
  measure,
  names,
  neighboursOf,
  picture,
  shopLink,
  spelled,
  strength,
  typed,
  withDetails,
} from "./items.js";
import { go, link } from "./place.js";
import { changeRules } from "./rule-changes.js";
import { action, empty, later, noClicks } from "./states.js";

const LONGEST_TRAIL = 6;
let trail = [];

export function neighbours({ shopid, itemid }) {
  const search = form(
    "Show",
    (values) => go("item", typed(values.shopid, values.itemid)),
    field("Shop", "shopid", shopid),
    field("Item", "itemid", itemid, { required: true }),
  );
  return [
    h("p.lead", "An item's neighbours are those that the same people clicked near it. The degree says how many did."),
    h("section.card", search),
    later(() => (itemid ? around({ shopid, itemid }) : start()), noClicks),
  ];
}

async function start() {
  trail = [];
  const { items } = await examples();
  const about = items[0]?.score && h("small", "the most visited, with their visitors");
  return [h("h2", "Start from one of these", about), tiles(items.map((item) => ({ item })))];
}

async function around(asked) {
  const [{ lists }, [item], { rules }] = await Promise.all([
    get("admin/v1/trace", asked),
    withDetails([{ ...asked, shopid: asked.shopid || "0" }]),
    orElse(get("admin/v1/rules", { about: asked.itemid }), { rules: [] }),
  ]);
  const seen = trail.findIndex((earlier) => spelled(earlier) === spelled(item));
  trail = [...(seen < 0 ? trail : trail.slice(0, seen)), item].slice(-LONGEST_TRAIL);
  const steps = trail.map((step) => h("li", h("a", { href: neighboursOf(step) }, step.title ?? step.itemid)));
  const advice = "It is not in the last build, or was never clicked near another item. Check the shop and the id.";
  return [
    trail.length > 1 && h("ol.trail", { "aria-label": "The way here" }, steps),
    heading(item, rules),
    lists.item.length ? tiles(lists.item) : empty("No neighbours", advice),
  ];
}

function heading(item, rules) {
  const { shopid, itemid } = item;
  const hiding = rules.filter(
    (rule) => rule.kind === "hide" && !rule.slot && rule.itemid === itemid && [shopid, ""].includes(rule.shopid),
  );
  const toggle = hiding.length
    ? action("Unhide", () => changeRules({ remove: hiding }), { id: "toggle" })
    : action("Hide", () => changeRules({ add: [{ kind: "hide", shopid, itemid }] }), { id: "toggle" });
  return h(
    "section.card.hero",
    picture(item),
    h("div.names", h("h2", item.title ?? itemid), h("code", spelled(item)), hiding.length > 0 && leftOut("hidden")),
    h(
      "div.buttons",
      h("a.button", { href: link("try", { shopid, itemid, limit: 10 }) }, "Try it"),
      h("a.button", { href: link("sellers", { itemid, of: shopid }) }, "Sales"),
      shopLink(item),
      toggle,
    ),
  );
}

function tiles(candidates) {
  const most = Math.max(...candidates.map(({ item }) => strength(item)));
  const tile = ({ item, left_out }) =>
    h(
      left_out ? "li.card.left-out" : "li.card",
      picture(item),
      names(item, neighboursOf(item)),
      measure(item, most),
      leftOut(left_out),
    );
  return h("ol.tiles", candidates.map(tile));
}
