// The rules, and the lists of hidden items.

import { get, path, query, send } from "./api.js";
import { table } from "./charts.js";
import { count, fill, h, number } from "./dom.js";
import { choice, field, form, numberField, slotChoices } from "./forms.js";
import { neighboursOf, picture, typed, withDetails } from "./items.js";
import { pager } from "./pager.js";
import { go, refresh } from "./place.js";
import { changeRules, inWords } from "./rule-changes.js";
import { action, confirmed, empty, later, toast } from "./states.js";

const PAGE = 50;
const item = (placeholder) => [
  field("Shop", "shopid", "", { placeholder }),
  field("Item", "itemid", "", { required: true }),
];
const KINDS = {
  hide: ["Hide an item", () => item("every shop")],
  hide_shop: ["Hide a shop", () => field("Shop", "shopid", "", { required: true })],
  pin: [
    "Pin an item",
    () => [
      item("0, if there are none"),
      numberField("Position", "position", 1, 50),
      field("Only beside: shop", "beside_shop", "", { placeholder: "optional" }),
      field("Only beside: item", "beside_item", "", { placeholder: "optional" }),
    ],
  ],
  category: ["Keep to a category", () => field("Category", "category", "", { placeholder: "the requested item's" })],
  cap: ["Cap the items per shop", () => numberField("At most", "per_shop", 2, 50)],
  drop_clicked: ["Drop what was clicked", () => null],
};
let lastKind = "hide";

export function rules({ about, offset, slot }) {
  const page = later(async () => {
    const [found, { slots }] = await Promise.all([
      get("admin/v1/rules", { about, offset, limit: PAGE }),
      get("admin/v1/slots"),
    ]);
    const where = (name) => slots.length > 0 && choice("Where", name, slot, slotChoices(slots, "everywhere"));
    const search = form("Find", (values) => go("rules", values), field("An item's or a shop's id", "about", about));
    return [
      h("section.card", h("h2", "Add a rule"), ruleForm(where("slot"))),
      h(
        "section.card",
        h("h2", "Single rules", h("small", count(found.total, "rule"))),
        (about || found.total > 0 || found.lists.length > 0) && search,
        await ruleTable(found.rules, about),
        pager("rules", { about, offset }, found.total, PAGE),
      ),
      h("section.card", h("h2", "Hidden lists"), listTable(found.lists), listForm(where("list_slot"))),
    ];
  });
  return [
    h("p.lead", "Overrule the algorithm. A change is live on every mixer within seconds, for every strategy."),
    page,
  ];
}

function ruleForm(where) {
  const own = h("div.group", KINDS[lastKind][1]());
  const onchange = ({ target }) => fill(own, KINDS[(lastKind = target.value)][1]());
  const kinds = Object.entries(KINDS).map(([kind, [label]]) => [kind, label]);
  const add = (values) => changeRules({ add: [asRule(values)] });
  return form("Add the rule", add, choice("Rule", "kind", lastKind, kinds, { onchange }), own, where);
}

function asRule({ shopid, itemid, beside_shop, beside_item, position, per_shop, ...rest }) {
  const item = typed(shopid, itemid);
  const beside = beside_shop || beside_item ? typed(beside_shop, beside_item) : undefined;
  if (rest.kind === "pin" && [item, beside].some((one) => one && !one.shopid)) {
    throw new Error("A pin needs each item's shop. In data without shops, that is 0.");
  }
  return { ...rest, ...item, beside, position: position && Number(position), per_shop: per_shop && Number(per_shop) };
}

async function ruleTable(rules, about) {
  if (!rules.length) {
    return about
      ? empty("No such rule", `No rule or list names ${about}.`)
      : empty("No single rules yet", "Add one above, or from a terminal:", "tinyrec rules hide SHOP:ITEM");
  }
  const ofItems = rules.filter((rule) => rule.itemid);
  const items = await withDetails(ofItems);
  const rows = rules.map((rule, n) => {
    const known = items[ofItems.indexOf(rule)];
    const title = known?.title && (rule.shopid ? h("a", { href: neighboursOf(rule) }, known.title) : known.title);
    return [
      h("div.with-picture", known && picture(known), h("span.names", inWords(rule), title && h("small", title))),
      scope(rule),
      action("Remove", () => changeRules({ remove: [rule] }), {
        id: `remove-${n}`,
        "aria-label": `Remove: ${inWords(rule)}`,
      }),
    ];
  });
  return table(["Rule", "Where", ""], rows);
}

function scope({ slot }) {
  return slot ? h("span.tag", `slot ${slot}`) : "everywhere";
}

function listRoute({ name, slot }) {
  return path`admin/v1/lists/${name}` + query({ slot });
}

function listTable(lists) {
  const remove = async (list) => {
    const detail = `Its ${count(list.items, "item")} can be recommended again.`;
    if (!(await confirmed(`Remove the list ${list.name}?`, detail, "Remove"))) return;
    await send("DELETE", listRoute(list));
    toast(`Removed the list ${list.name}.`);
    refresh();
  };
  const rows = lists.map((list) => [
    list.name,
    number(list.items),
    scope(list),
    action("Remove", () => remove(list), { "aria-label": `Remove the list ${list.name}` }),
  ]);
  const about = "Upload a table of items, or a SHOP:ITEM on each line. Of a stock file or a feed, only what is out of stock is hidden.";
  return [
    h("p.quiet", `${about} It replaces the list of that name, so what is back in stock returns.`),
    lists.length > 0 && table(["List", "Items", "Where", ""], rows),
  ];
}

function listForm(where) {
  async function upload({ name, list_slot, file }) {
    const { items, added, removed, bad, doubts } = await send("PUT", listRoute({ name, slot: list_slot }), file);
    const findings = (kinds, fate) =>
      Object.entries(kinds).map(([why, { count: n, examples }]) => ` ${n} ${fate}: ${why} (line ${examples[0].line}).`);
    const faults = [...findings(bad, "skipped"), ...findings(doubts, "worth a look")].join("");
    toast(`${name} hides ${count(items, "item")}: ${number(added)} new, and ${number(removed)} gone from it.${faults}`);
    refresh();
  }
  return form(
    "Hide the list",
    upload,
    field("Name", "name", "out-of-stock", { required: true }),
    field("File", "file", null, { type: "file", required: true }),
    where,
  );
}
