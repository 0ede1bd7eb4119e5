// The demo shop's four pages. Their slots are in their HTML, and slot.js fills those.

import { addToCart, placeOrder, readCart } from "./cart.js";
import { address, draw, getCategory, lookUp, money, nameOf, productAddress } from "./products.js";

const parameters = Object.fromEntries(new URLSearchParams(location.search));
const find = (selector) => document.querySelector(selector);
const slots = () => document.querySelectorAll("[data-tinyrec-slot]");
const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const link = (textContent, href) => Object.assign(document.createElement("a"), { textContent, href });
const say = (...words) => find("[role=status]").replaceChildren(...words);

function categoryLinks({ below }) {
  return Object.entries(below).map(([category, label]) => link(label, address("shop/category", { category })));
}

function countCart() {
  find("#cart-count").textContent = readCart().lines.reduce((sum, { quantity }) => sum + quantity, 0);
}

async function homePage() {
  window.tinyrec?.view();
}

async function productPage() {
  const { shopid = "", itemid } = parameters;
  if (itemid) for (const slot of slots()) Object.assign(slot.dataset, shopid ? { shopid, itemid } : { itemid });
  const [product] = itemid ? await lookUp([{ shopid, itemid }]) : [];
  if (!product?.exists) {
    for (const part of [...slots(), find("#product img")]) part.remove();
    find("h1").textContent = "There is no such product";
    return;
  }
  window.tinyrec?.view(product);
  draw(find("#product"), product);
  document.title = `${find("h1").textContent} · Demo shop`;
  if (!product.available) return say("It is sold out.");
  find("#add").hidden = false;
  find("#add").onclick = ({ detail: clicks }) => {
    if (clicks > 1) return; // a double click means one
    addToCart(product, 1);
    window.tinyrec?.cart(product);
    countCart();
    say("Added. ", link("Go to your cart", address("shop/cart")));
  };
}

function cartLine(line, isLocked) {
  const element = draw(copyOf("#line"), line);
  element.querySelector(".quantity").textContent = `${line.quantity} ×`;
  if (!line.available) element.querySelector(".amount").textContent = "Not for sale";
  element.querySelector("button").disabled = isLocked;
  element.querySelector("button").onclick = () => {
    addToCart(line, -line.quantity);
    showCart().catch(showFailure);
  };
  return element;
}

/** Draws the cart as it now is, and returns the lines that can be bought. */
async function showCart() {
  const { order, lines: wanted } = readCart();
  const items = order?.items ?? wanted;
  for (const slot of slots()) slot.dataset.cart = JSON.stringify(items.map(nameOf));
  const lines = (await lookUp(items)).map((product, n) => ({ ...product, quantity: items[n].quantity }));
  const forSale = order ? lines : lines.filter((line) => line.available);
  const total = forSale.reduce((sum, { quantity, price }) => sum + quantity * price, 0);
  find("#lines").replaceChildren(...lines.map((line) => cartLine(line, Boolean(order))));
  find("#buy").textContent = order ? "Try again" : `Buy for ${money(total, lines[0]?.currency)}`;
  find("#buy").hidden = !forSale.length;
  if (order) say("Your order is not confirmed yet.");
  else say(lines.length ? "" : "Your cart is empty.");
  countCart();
  return forSale;
}

async function buy() {
  const button = find("#buy");
  button.disabled = true;
  try {
    const forSale = await showCart(); // another tab may have bought it, or it may have sold out
    if (!forSale.length) return;
    const outcome = await placeOrder(forSale).then(
      () => "Ordered and paid.",
      (error) => error.message,
    );
    await showCart().catch(() => {}); // the outcome matters more than the list
    say(outcome);
  } finally {
    button.disabled = false;
  }
}

async function cartPage() {
  window.tinyrec?.view();
  find("#buy").onclick = () => buy().catch(showFailure);
  addEventListener("pageshow", ({ persisted }) => persisted && showCart().catch(showFailure));
  await showCart();
}

async function categoryPage() {
  window.tinyrec?.view();
  const category = await getCategory(parameters.category);
  find("#category-name").textContent = category.label || "Departments";
  find("#subcategories").append(...categoryLinks(category));
  for (const product of category.products) {
    const tile = draw(copyOf("#tile"), product);
    tile.dataset.itemid = product.itemid;
    if (product.shopid) tile.dataset.shopid = product.shopid;
    find("#grid").append(tile);
  }
  if (category.products.length) find("#grid").dataset.tinyrecRank = "category";
}

function showFailure(error) {
  say(`Something went wrong: ${error.message}`);
}

// The catalog's links lead to a real shop, so here each tile leads to this shop's product page.
addEventListener("tinyrec:shown", ({ target }) => {
  for (const tile of target.querySelectorAll("[data-itemid]")) tile.querySelector("a").href = productAddress(tile.dataset);
});
addEventListener("pageshow", countCart);

const PAGES = { home: homePage, product: productPage, cart: cartPage, category: categoryPage };
PAGES[document.body.dataset.page]().catch(showFailure);
getCategory().then(
  (top) => find("#departments").append(...categoryLinks(top)),
  (error) => console.warn(`The departments are not shown: ${error.message}`),
);
