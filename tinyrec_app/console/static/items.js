// How an item is shown. Its details are the shop's text, and its addresses are checked again here.

import { get, orElse } from "./api.js";
import { bar } from "./charts.js";
import { h, number } from "./dom.js";
import { link } from "./place.js";
import { SOURCES } from "./strategies.js";

const LEFT_OUT = {
  hidden: "hidden",
  exclude: "excluded",
  requested: "the requested item",
  clicked: "already clicked",
  min_degree: "degree too low",
  category: "other category",
  cap: "over a cap",
  cart: "in the cart",
  unavailable: "cannot be bought",
  not_in_catalog: "not in the catalog",
  filter: "filtered out",
  variant: "another variant",
};

/** `SHOP:ITEM`, as a request or a command takes it. Without a shop it is for people only. */
export function spelled({ shopid, itemid }) {
  return shopid ? `${shopid.replace(/[:\\]/g, "\\$&")}:${itemid}` : itemid;
}

/** From a form, whose Item may have been given as `SHOP:ITEM`, the way that it is shown. */
export function typed(shopid, itemid) {
  const [, shop, item] = (!shopid && itemid?.match(/^((?:[^:\\]|\\.)*):(.+)$/s)) || [];
  return item ? { shopid: shop.replace(/\\([:\\])/g, "$1"), itemid: item } : { shopid, itemid };
}

export async function withDetails(items) {
  const asked = get("admin/v1/details", { item: items.map((item) => (item.shopid ? "" : ":") + spelled(item)) });
  const found = await orElse(asked, { items: [] });
  return items.map((item, n) => ({ ...item, ...found.items[n] }));
}

export function neighboursOf({ shopid, itemid }, more) {
  return link("item", { shopid, itemid, ...more });
}

/** An address that starts with one `/` is of the shop's site, which this is not. */
export function picture(item) {
  const blank = h("span.picture", { "aria-hidden": "true" }, [...(item.title ?? item.itemid)][0].toUpperCase());
  if (!/^(https?:\/\/|\/\/|data:image\/)/i.test(item.picture ?? "")) return blank;
  const onerror = (event) => event.target.replaceWith(blank);
  return h("img.picture", { src: item.picture, alt: "", loading: "lazy", onerror });
}

export function shopLink(item) {
  const isUsable = /^(https?:)?\/\//i.test(item.link ?? "");
  return isUsable && h("a.button", { href: item.link, target: "_blank", rel: "noreferrer" }, "Open in the shop");
}

export function names(item, href, attributes = {}) {
  return h("span.names", h("a", { href, ...attributes }, item.title ?? item.itemid), h("code", spelled(item)));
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

export function leftOut(cause) {
  return cause && h("span.tag.bad", LEFT_OUT[cause] ?? cause);
}
