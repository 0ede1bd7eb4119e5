// Rules in words and in a table, and changing them with a way back.

import { action, toast } from "./actions.js";
import { get, orElse, path, send } from "./api.js";
import { count, h } from "./dom.js";
import { NO_SHOP, pageOf, picture, shownId, titleOf, withDetails } from "./items.js";
import { hasShops } from "./pickers.js";
import { table } from "./tables.js";
import { banOn, because } from "./traces.js";

const PINS_CHECKED = 20;

/** Each rule with its `words`, which have titles and labels, and with the `item` that it names. */
export async function described(rules) {
  const named = rules.flatMap((rule) => [rule, rule.beside]).filter((one) => one?.itemid);
  const [items, inShops, labels] = await Promise.all([
    withDetails(named.map(({ shopid, itemid }) => ({ shopid, itemid }))),
    named.some(({ shopid }) => !shopid) && hasShops(),
    Promise.all(rules.map(({ category }) => category && labelOf(category))),
  ]);
  const itemOf = new Map(named.map((one, n) => [one, items[n]]));
  const quoted = (one) => `“${titleOf(itemOf.get(one))}”`;
  const shop = ({ shopid }) =>
    shopid ? (shopid === NO_SHOP ? "" : ` in shop ${shopid}`) : inShops ? " in every shop" : "";
  const inWords = {
    hide: (rule) => `Hide ${quoted(rule)}${shop(rule)}${rule.list && `, by the list ${rule.list}`}`,
    hide_shop: (rule) => `Hide all of shop ${rule.shopid}`,
    pin: (rule) =>
      `Pin ${quoted(rule)} at position ${rule.position}${rule.beside ? ` beside ${quoted(rule.beside)}` : ""}`,
    category: (_, label) => `Keep to the category ${label || "of the product on the page"}`,
    cap: (rule) => `List at most ${rule.per_shop} of each shop`,
    drop_clicked: () => "Drop what the person has already seen",
  };
  return rules.map((rule, n) => ({ rule, item: itemOf.get(rule), words: inWords[rule.kind](rule, labels[n]) }));
}

/** As `described`, and each of the first pins with the `doubt` that keeps it from showing, if there is one. */
export async function checked(rules) {
  const found = await described(rules);
  for (const one of found.filter(({ rule }) => rule.kind === "pin").slice(0, PINS_CHECKED)) {
    one.doubt = await orElse(whyPinWouldNotShow(one.rule), null);
  }
  return found;
}

export async function whyPinWouldNotShow({ slot, position, beside, ...item }) {
  const { options } = slot ? await get(path`admin/v1/slots/${slot}`) : { options: {} };
  if (position > options.limit) return `the slot ${slot} shows only ${count(options.limit, "product")}`;
  const cause = await banOn(item, { slot, ...beside }, options);
  const dependsOnThePage = cause === "filter" && !beside && /\bitem\./i.test(options.filter);
  return cause && !dependsOnThePage && because(cause);
}

async function labelOf(name) {
  const { categories } = await orElse(get("admin/v1/find/categories", { q: name }), { categories: [] });
  return categories.find(({ exact }) => exact)?.path ?? name;
}

export function where(slot) {
  return slot ? `in the slot ${slot}` : "everywhere";
}

export function whereTag({ slot }) {
  return slot ? h("span.tag", `slot ${slot}`) : "everywhere";
}

/** Adds and removes just these rules, says what changed, and offers to undo it. */
export async function changeRules({ add = [], remove = [] }) {
  const { added, removed } = await send("POST", "admin/v1/rules", { add, remove, exact: true });
  const sentence = async (verb, rules) => {
    if (rules.length !== 1) return rules.length > 0 && `${verb} ${count(rules.length, "rule")}.`;
    return `${verb}: ${(await described(rules).catch(() => [{ words: "1 rule" }]))[0].words}, ${where(rules[0].slot)}.`;
  };
  const said = await Promise.all([sentence("Added", added), sentence(added.length ? "Replaced" : "Removed", removed)]);
  if (said.some(Boolean)) toast(said.filter(Boolean).join(" "), () => changeRules({ add: removed, remove: added }));
  else toast(`Nothing changed: that rule ${add.length ? "is there already" : "is gone already, or has been changed"}.`);
}

/** Of rules that are `checked`. */
export function ruleTable(rules) {
  const cells = ({ rule, item, words, doubt }) => [
    h(
      "div.with-picture",
      item && picture(item),
      h(
        "span.names",
        words,
        doubt && h("span.tag.bad", `not shown: ${doubt}`),
        item && h("a", { href: pageOf(item) }, h("code", shownId(item))),
      ),
    ),
    whereTag(rule),
    action("Remove", () => changeRules({ remove: [rule] }), { "aria-label": `Remove: ${words}, ${where(rule.slot)}` }),
  ];
  return table(["Rule", "Where", ""], rules.map(cells));
}
