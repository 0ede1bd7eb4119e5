// The demo shop's one page: a product, if the address names one, and some slots.

import { query } from "./console/api.js";
import { fill, h } from "./console/dom.js";

const USUAL_PRICE = 24.9; // for a shop that has no catalog
const main = document.querySelector("main");
const { shopid, itemid } = Object.fromEntries(new URLSearchParams(location.search));

/** A real shop sends these from its server, with a key. Where one is needed, sign in to the console first. */
async function buy(price) {
  const order = {
    order_id: `demo-${Date.now()}-${tinyrec.visitorid.slice(0, 8)}`,
    visitorid: tinyrec.visitorid,
    platform: "web",
    items: [{ shopid, itemid, quantity: 1, amount: price }],
  };
  const events = ["order", "payment"].map((type) => ({ id: `${order.order_id}-${type}`, type, ...order }));
  const response = await fetch("api/v1/events", { method: "POST", body: JSON.stringify(events) });
  return response.ok ? "Ordered and paid." : (await response.json()).error.message;
}

function product() {
  const [title, offer, outcome, picture] = [h("h1", itemid), h("div"), h("p", { role: "status" }), h("div")];
  fetch(`shop.json${query({ item: `${shopid}:${itemid}` })}`)
    .then((response) => response.json())
    .then(({ items: [details = {}] = [], currency }) => {
      const { brand, available } = details;
      const price = details.price ?? USUAL_PRICE;
      const onclick = async () => fill(outcome, await buy(price));
      const cost = price.toLocaleString("en", currency ? { style: "currency", currency } : { minimumFractionDigits: 2 });
      fill(title, details.title ?? itemid);
      fill(picture, details.picture && h("img", { src: details.picture, alt: "" }));
      fill(
        offer,
        brand && h("p.quiet", brand),
        available === false ? h("p", "It is sold out.") : h("button.primary", { onclick }, `Buy for ${cost}`),
      );
    });
  return h("section.card.product", picture, h("div", title, offer, outcome));
}

function slot(name, title, attributes = {}) {
  return h("section.card", { "data-tinyrec-slot": name, "aria-label": title, ...attributes }, h("h2", title));
}

// The items' own links lead to a real shop, so here each leads to this page.
main.addEventListener("tinyrec:shown", ({ target }) => {
  for (const entry of target.querySelectorAll(".tinyrec-item")) {
    const href = `shop${query({ shopid: entry.dataset.shopid, itemid: entry.dataset.itemid })}`;
    fill(entry, h("a", { href }, [...entry.firstChild.children]));
  }
});

tinyrec.view({ shopid, itemid });
const about = { "data-shopid": shopid, "data-itemid": itemid };
main.append(
  itemid ? product() : h("h1", "Welcome"),
  slot("also-viewed", itemid ? "Others also viewed" : "Popular now", about),
  itemid ? slot("similar", "Similar products", about) : slot("new-in", "New in"),
  slot("best-sellers", "Best sellers"),
  slot("under-20", "Under £20"),
);
