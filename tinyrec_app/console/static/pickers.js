// Choosing a product, a shop, a category or a customer by its name.

import { get } from "./api.js";
import { combobox } from "./combobox.js";
import { fill, h, price } from "./dom.js";
import { itemIn, picture, shownId, spelled, titleOf, withDetails } from "./items.js";
import { Refusal } from "./states.js";

const SHOWN = 8;
const find = (kind, q) => get(`admin/v1/find/${kind}`, { q, limit: SHOWN });

const PRODUCTS = {
  noun: "product",
  placeholder: "Title or id",
  async find(text) {
    const { items, currency } = await find("items", text);
    return items.map((item) => productOption(item, currency));
  },
  describe: async (value) => productOption((await withDetails([itemIn(value)]))[0]),
  unknown: (text) => productOption(/^[a-z]+:\/\//i.test(text) ? { shopid: "", itemid: text } : itemIn(text)),
};

function productOption(item, currency = item.currency) {
  const facts = [
    shownId(item),
    item.price != null && price(item.price, currency),
    item.available === false && "cannot be bought",
  ];
  return {
    value: spelled(item),
    text: titleOf(item),
    detail: facts.filter(Boolean).join(" · "),
    picture: () => picture(item),
    exact: item.exact,
  };
}

const plainOption = (value, exact) => ({ value, text: value, exact });

const SHOPS = {
  noun: "shop",
  find: async (text) => (await find("shops", text)).shops.map(({ shopid, exact }) => plainOption(shopid, exact)),
  unknown: plainOption,
};

const PEOPLE = {
  noun: "customer",
  placeholder: "Their id",
  find: async (text) => (await find("people", text)).people.map(({ userid, exact }) => plainOption(userid, exact)),
  unknown: plainOption,
};

const CATEGORIES = {
  noun: "category",
  async find(text) {
    const { categories } = await find("categories", text);
    const option = ({ category, label, path, exact }) => ({
      value: category,
      text: label,
      detail: path !== label && path,
      exact,
    });
    return categories.map(option);
  },
  describe: async (value) => (await CATEGORIES.find(value)).find((option) => option.value === value),
};

/** Each takes a label, a name, a value and the options of `combobox`. A product's value is `SHOP:ITEM`. */
export const productPicker = combobox.bind(null, PRODUCTS);
export const shopPicker = combobox.bind(null, SHOPS);
export const personPicker = combobox.bind(null, PEOPLE);
export const categoryPicker = combobox.bind(null, CATEGORIES);

/** The address may name a product or a shop that no picker has checked. */
export async function knownProduct(spelling) {
  const found = await get("admin/v1/product", itemIn(spelling));
  if (!found.known)
    throw new Refusal(`No product has the id “${shownId(itemIn(spelling))}”. Look for it by its title.`);
  return found;
}

export async function knownShop(shopid) {
  if (!(await SHOPS.find(shopid)).some(({ value }) => value === shopid))
    throw new Refusal(`There is no shop “${shopid}”.`);
}

export async function hasShops() {
  return (await find("shops", "")).has_shops;
}

/** A product to start from, as `SHOP:ITEM`, if there is any. */
export async function exampleProduct() {
  return (await PRODUCTS.find(""))[0]?.value;
}

/** Several products, in order. Its value has one on each line. */
export function productsPicker(label, name, value) {
  let chosen = value ? value.split("\n") : [];
  const stored = h("input", { type: "hidden", name, value });
  const chips = h("ul.chips");
  const picker = productPicker(label, `add-to-${name}`, "", { placeholder: "Add a product", onPick: add });

  function add(option) {
    set([...chosen.filter((other) => other !== option.value), option.value]);
  }

  function set(values) {
    stored.value = (chosen = values).join("\n");
    stored.dispatchEvent(new Event("change", { bubbles: true }));
    drawChips();
  }

  async function drawChips() {
    const drawn = chosen;
    const items = await withDetails(drawn.map(itemIn));
    const chip = (item, n) => {
      const onclick = () => (picker.querySelector("input").focus(), set(chosen.filter((other) => other !== drawn[n])));
      return h(
        "li",
        titleOf(item),
        h("button.once", { type: "button", "aria-label": `Take out ${titleOf(item)}`, onclick }, "×"),
      );
    };
    if (drawn === chosen) fill(chips, items.map(chip));
  }

  picker.append(stored, chips);
  drawChips();
  return picker;
}
