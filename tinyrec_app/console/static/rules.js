// The rules: adding one, finding and removing them, and the lists of hidden products.

import { confirmed } from "./actions.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { check, choice, form, numberField, slotChoices, viewForm } from "./forms.js";
import { hiddenLists } from "./hidden-lists.js";
import { itemIn, NO_SHOP } from "./items.js";
import { offsetIn, pager } from "./pager.js";
import { categoryPicker, hasShops, productPicker, shopPicker } from "./pickers.js";
import { link } from "./place.js";
import { changeRules, checked, ruleTable, where, whyPinWouldNotShow } from "./rule-table.js";
import { empty, later, polled } from "./states.js";

const PAGE = 50;
const LONGEST_LIST = 50;

/** Each kind's label, its controls, and the rule that their values make. */
const KINDS = {
  hide: {
    label: "Hide a product",
    controls: (inShops) => [
      productPicker("Product", "item", "", { required: true, takesUnknown: true }),
      inShops && check("In every shop", "everywhere"),
    ],
    rule({ item, everywhere }) {
      const { shopid, itemid } = itemIn(item);
      return { itemid, shopid: everywhere || shopid === NO_SHOP ? "" : shopid };
    },
  },
  pin: {
    label: "Pin a product",
    controls: () => [
      productPicker("Product", "item", "", { required: true }),
      numberField("Position", "position", 1, LONGEST_LIST),
      productPicker("Only beside", "beside", "", { placeholder: "Any product" }),
    ],
    rule: ({ item, position, beside }) => ({
      ...toPin(item),
      position: Number(position),
      beside: beside ? toPin(beside) : null,
    }),
  },
  category: {
    label: "Keep to a category",
    controls: () => categoryPicker("Category", "category", "", { placeholder: "That of the product on the page" }),
    rule: ({ category }) => ({ category }),
  },
  drop_clicked: { label: "Drop what was seen", controls: () => null, rule: () => ({}) },
  hide_shop: {
    label: "Hide a shop",
    needsShops: true,
    controls: () => shopPicker("Shop", "shopid", "", { required: true, takesUnknown: true }),
    rule: ({ shopid }) => ({ shopid }),
  },
  cap: {
    label: "Cap each shop",
    needsShops: true,
    controls: () => numberField("At most", "per_shop", 2, LONGEST_LIST),
    rule: ({ per_shop }) => ({ per_shop: Number(per_shop) }),
  },
};

export function rules({ slot, of, shop, list }) {
  const page = later(async () => {
    const [{ slots }, inShops] = await Promise.all([get("admin/v1/slots"), hasShops()]);
    const whereChoice = (name) => slots.length > 0 && choice("Where", name, slot, slotChoices(slots, "Everywhere"));
    const search = [
      productPicker("Rules of a product", "of", of, { takesUnknown: true }),
      inShops && shopPicker("Rules of a shop", "shop", shop, { takesUnknown: true }),
    ];
    return [
      h("section.card", { "aria-label": "Add a rule" }, h("h2", "Add a rule"), ruleForm(whereChoice("slot"), inShops)),
      h(
        "section.card",
        { "aria-label": "Rules" },
        h("h2", { "data-focus": Boolean(list) }, "Rules in force"),
        viewForm("rules", search, found),
      ),
      hiddenLists(whereChoice("list_slot")),
    ];
  });
  return [h("p.lead", "Overrule every strategy. A change is live on your site within seconds."), page];
}

function ruleForm(whereChoice, inShops) {
  const own = h("div.group", KINDS.hide.controls(inShops));
  const onchange = ({ target }) => fill(own, KINDS[target.value].controls(inShops));
  const kinds = Object.entries(KINDS).flatMap(([kind, { label, needsShops }]) =>
    needsShops && !inShops ? [] : [[kind, label]],
  );
  async function add({ kind, slot = "", ...values }) {
    const rule = { kind, slot, ...KINDS[kind].rule(values) };
    const doubt = kind === "pin" && (await whyPinWouldNotShow(rule));
    if (doubt && !(await confirmed("Pin it all the same?", `It will not show for now: ${doubt}.`, "Pin it"))) return;
    await changeRules({ add: [rule] });
    if (values.item) own.querySelector(".picker").set("");
  }
  return form("Add the rule", add, choice("Rule", "kind", "hide", kinds, { onchange }), own, whereChoice);
}

function toPin(spelling) {
  const item = itemIn(spelling);
  if (!item.shopid) throw new Error("A pin needs the product's shop, and no shop has sold or shown that product yet.");
  return item;
}

function found(parameters) {
  const { of, shop, list, in: slot } = parameters;
  const offset = offsetIn(parameters);
  async function load() {
    const { rules, total } = await get("admin/v1/rules", { item: of, about: shop, list, slot, offset, limit: PAGE });
    return { rules: await checked(rules), total };
  }
  const none =
    of || shop || list ? empty("No such rule", "No rule or list touches it.") : empty("No rules yet", "Add one above.");
  return polled(load, ({ rules, total }) => [
    list &&
      h("p.notice", `The list ${list}, ${where(slot)}. `, h("a", { href: link("rules") }, "Show the single rules")),
    rules.length > 0 ? ruleTable(rules) : !offset && none,
    pager("rules", { ...parameters, offset }, total, PAGE),
  ]);
}
