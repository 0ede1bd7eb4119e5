// How a product is shown. Its details are the shop's text, and its addresses are checked again here.

import { get, orElse } from "./api.js";
import { bar } from "./charts.js";
import { h, number } from "./dom.js";
import { link } from "./place.js";
import { SOURCES } from "./strategies.js";

/** The shop of every item in data without shops. */
export const NO_SHOP = "0";
const DETAILS_AT_ONCE = 100;

/** `SHOP:ITEM`, as the routes take it. An empty shop stands for every shop. */
export function spelled({ shopid, itemid }) {
  return `${(shopid ?? "").replace(/[:\\]/g, "\\$&")}:${itemid}`;
}

/** The reverse of `spelled`. */
export function itemIn(text) {
  const [, shop = "", itemid = text] = text.match(/^((?:[^:\\]|\\.)*):(.+)$/s) ?? [];
  return { shopid: shop.replace(/\\([:\\])/g, "$1"), itemid };
}

/** For people, who need no shop where there are none. */
export function shownId({ shopid, itemid }) {
  return shopid && shopid !== NO_SHOP ? spelled({ shopid, itemid }) : itemid;
}

export function titleOf(item) {
  return item.title ?? item.itemid;
}

/** Each with its title, picture, price and so on, as far as the catalog has them. */
export async function withDetails(items) {
  const lookUp = async (start) => {
    const some = items.slice(start, start + DETAILS_AT_ONCE);
    const found = await orElse(get("admin/v1/details", { item: some.map(spelled) }), { items: [] });
    return some.map((item, n) => ({ ...found.items[n], currency: found.currency, ...item }));
  };
  const starts = Array.from({ length: Math.ceil(items.length / DETAILS_AT_ONCE) }, (_, n) => n * DETAILS_AT_ONCE);
  return (await Promise.all(starts.map(lookUp))).flat();
}

export function pageOf(item) {
  return link("products", { item: spelled(item) });
}

/** An address that starts with one `/` is of the shop's site, which this is not. */
export function picture(item) {
  const blank = h("span.picture", { "aria-hidden": "true", "data-letter": [...titleOf(item)][0]?.toUpperCase() });
  if (!/^(https?:\/\/|\/\/|data:image\/)/i.test(item.picture ?? "")) return blank;
  const onerror = (event) => event.target.replaceWith(blank);
  return h("img.picture", { src: item.picture, alt: "", loading: "lazy", onerror });
}

export function shopLink(item) {
  const isUsable = /^(https?:)?\/\//i.test(item.link ?? "");
  return isUsable && h("a.button", { href: item.link, target: "_blank", rel: "noreferrer" }, "Open in the shop");
}

/** Its title, which leads to its page or to `href`, above its id. */
export function names(item, href = pageOf(item)) {
  return h("span.names", h("a", { href }, titleOf(item)), h("code", shownId(item)));
}

export function named(item) {
  return h("div.with-picture", picture(item), names(item));
}

export function strength(item) {
  return item.degree ?? item.score ?? 0;
}

export function measure(item, most) {
  if (!item.degree && item.score === undefined) return null;
  const plain = number(strength(item), Number.isInteger(strength(item)) ? 0 : 2);
  const text = SOURCES[item.source]?.isChance ? `${number(100 * item.score, 1)}%` : plain;
  return h("span.measure", text, bar(strength(item), most));
}

/** `under` gives what a tile has below its name. */
export function tiles(items, under = () => null) {
  return h(
    "ol.tiles",
    items.map((item) => h("li.card", picture(item), names(item), under(item))),
  );
}
