// Code to paste elsewhere, with a button that copies it.

import { action, toast } from "./actions.js";
import { h } from "./dom.js";
import { goesByProduct, uses } from "./labels.js";

const LIQUID_EXAMPLE = "such as {{ product.handle }} in a Shopify theme";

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

/** The server says `has_shops` and `needs_key` in `admin/v1/setup`. A slot's name suggests which page it is for. */
export function slotSnippet({ name, strategy }, { has_shops = false, needs_key = false } = {}) {
  const takesCart = uses(strategy, "cart") && goesByProduct(strategy);
  const isOfCart = takesCart && /cart|basket|checkout/i.test(name);
  const isOfGrid = !goesByProduct(strategy) && /categor|collection|search/i.test(name);
  const script = `<script defer src="${new URL("slot.js", location)}"${needs_key ? ' data-key="API_KEY"' : ""}></script>`;
  const product = `${has_shops ? ' data-shopid="SHOP_ID"' : ""} data-itemid="PRODUCT_ID"`;
  const cart = `data-cart='["${has_shops ? "SHOP_ID:" : ""}PRODUCT_ID"]'`;
  const explained = (html, what, whose) => [
    copyable(`${html}\n${script}`, what),
    placeholders([
      whose && [
        "PRODUCT_ID",
        `The id of ${whose}, as Products shows it. Your template fills it in, ${LIQUID_EXAMPLE}.`,
      ],
      whose && has_shops && ["SHOP_ID", "The id of that product's shop."],
      needs_key && ["API_KEY", "The API key that this server was started with. It is no secret."],
    ]),
  ];
  const [about, whose] = isOfCart
    ? [` ${cart}`, "each product in the cart"]
    : goesByProduct(strategy)
      ? [product, "the product on the page"]
      : [""];
  const asList = [
    explained(`<div data-tinyrec-slot="${name}"${about}></div>`, `the snippet of ${name}`, whose),
    h(
      "p.quiet",
      "Paste it where the list should appear. A page with several slots needs the script only once. ",
      takesCart && !isOfCart && ["On a cart page, give ", h("code", cart), " instead of one product."],
    ),
  ];
  const asGrid = [
    explained(
      `<ul data-tinyrec-rank="${name}">\n  <li${product}>…</li>\n</ul>`,
      `the grid snippet of ${name}`,
      "each tile's product",
    ),
    h(
      "p.quiet",
      "Add these attributes to your own grid and to each of its tiles. The slot then puts the tiles in order.",
    ),
  ];
  return isOfGrid
    ? [asGrid, h("details", h("summary", "Or show it as a list"), asList)]
    : [asList, h("details", h("summary", "Or let it order your own grid"), asGrid)];
}
