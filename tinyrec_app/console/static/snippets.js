// Code to paste elsewhere, with a button that copies it.

import { action, toast } from "./actions.js";
import { h } from "./dom.js";
import { goesByProduct, uses } from "./labels.js";

/** `what` names it in the button's label, as "the tracker's snippet". */
export function copyable(text, what = "it") {
  const code = h("pre", text);
  async function copy() {
    getSelection().selectAllChildren(code);
    // Browsers offer the clipboard only on HTTPS and on this computer.
    const written = navigator.clipboard?.writeText(text).then(() => true);
    const isCopied = (await written?.catch(() => false)) || document.execCommand("copy");
    toast(isCopied ? "Copied." : "This browser does not let a page copy. The text is selected, so copy it yourself.");
  }
  return h("div.copyable", code, action("Copy", copy, { "aria-label": `Copy ${what}` }));
}

/** What to put in place of each word in capitals, from pairs of the word and its meaning. */
export function placeholders(meanings) {
  const entries = meanings.filter(Boolean).map(([name, meaning]) => [h("dt", h("code", name)), h("dd", meaning)]);
  return entries.length > 0 && h("dl.placeholders", entries);
}

/** The server says `has_shops` and `needs_key` in `admin/v1/setup`. */
export function slotSnippet({ name, strategy }, { has_shops = false, needs_key = false } = {}) {
  const takesCart = uses(strategy, "cart") && goesByProduct(strategy);
  const isOfCart = takesCart && /cart|basket|checkout/i.test(name);
  const takesItem = goesByProduct(strategy) && !isOfCart;
  const inCart = has_shops ? "SHOP_ID:PRODUCT_ID" : "PRODUCT_ID";
  const attributes = [
    `data-tinyrec-slot="${name}"`,
    takesItem && has_shops && 'data-shopid="SHOP_ID"',
    takesItem && 'data-itemid="PRODUCT_ID"',
    isOfCart && `data-cart='["${inCart}"]'`,
  ];
  const script = `<script defer src="${new URL("slot.js", location)}"${needs_key ? ' data-key="API_KEY"' : ""}></script>`;
  const whose = isOfCart ? "each product in the cart" : "the product on the page";
  const example = "such as {{ product.handle }} in a Shopify theme";
  return [
    copyable(`<div ${attributes.filter(Boolean).join(" ")}></div>\n${script}`, `the snippet of ${name}`),
    placeholders([
      (takesItem || isOfCart) && [
        "PRODUCT_ID",
        `The id of ${whose}, as Products shows it. Your template fills it in, ${example}.`,
      ],
      (takesItem || isOfCart) && has_shops && ["SHOP_ID", "The id of that product's shop."],
      needs_key && ["API_KEY", "The API key that this server was started with. It is no secret."],
    ]),
    h(
      "p.quiet",
      "Paste it where the list should appear. A page with several slots needs the script only once. ",
      takesItem &&
        takesCart && ["On a cart page, give ", h("code", `data-cart='["${inCart}"]'`), " instead of one product. "],
      "To put your own grid of products in order instead, give that ",
      h("code", `data-tinyrec-rank="${name}"`),
      ".",
    ),
  ];
}
