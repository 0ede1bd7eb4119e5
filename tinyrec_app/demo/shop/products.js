// The shop's own products and categories: their names, their addresses, and how they are drawn.

const USUAL_PRICE = 24.9; // for a product that the catalog gives no price

/** On the shop's own server. */
export function address(path, parameters = []) {
  const url = new URL(`../${path}`, import.meta.url);
  url.search = new URLSearchParams(parameters);
  return url.href;
}

export const productAddress = ({ shopid = "", itemid }) => address("shop/product", { shopid, itemid });

/** SHOP:ITEM, as tinyrec writes an item. */
export const nameOf = ({ shopid, itemid }) => `${(shopid || "0").replace(/[:\\]/g, "\\$&")}:${itemid}`;

export function money(amount, currency) {
  return amount.toLocaleString("en", currency ? { style: "currency", currency } : { minimumFractionDigits: 2 });
}

async function getJson(url) {
  const response = await fetch(url);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

const priced = (product, currency) => ({ ...product, price: product.price ?? USUAL_PRICE, currency });

/** A shop that has loaded no catalog still has the items of its build. */
async function isInBuild({ shopid, itemid }) {
  const url = new URL("api/v1/recommend", document.querySelector("#tracker").src);
  url.search = new URLSearchParams({ shopid: shopid || "0", itemid, limit: 1 });
  const reply = await getJson(url).catch(() => null);
  return reply?.items[0]?.source === "item";
}

/** The products, in order. Each says whether it `exists`, and whether it is `available`. */
export async function lookUp(items) {
  const names = items.map((item) => ["item", item.shopid ? nameOf(item) : `:${item.itemid}`]);
  const { products, currency } = await getJson(address("shop-products.json", names));
  return Promise.all(
    products.map(async (product) => {
      const exists = product.in_catalog || (await isInBuild(product));
      return { ...priced(product, currency), exists, available: exists && product.available };
    }),
  );
}

export async function getCategory(category) {
  const reply = await getJson(address("shop-category.json", category ? { category } : {}));
  return { ...reply, products: reply.products.map((product) => priced(product, reply.currency)) };
}

/** Fills an element's fields as slot.js does, so one template serves for slots and the shop's own lists. */
export function draw(element, product) {
  const { itemid, title, brand, picture, price, old_price, currency } = product;
  const texts = {
    title: title ?? itemid,
    brand,
    price: money(price, currency),
    old_price: old_price > price && money(old_price, currency),
  };
  for (const field of element.querySelectorAll("[data-tinyrec-field]")) {
    const name = field.dataset.tinyrecField;
    if (name === "link") field.href = productAddress(product);
    else if (name !== "picture") field.textContent = texts[name] || "";
    else if (/^(https?:\/\/|\/|data:image\/)/i.test(picture ?? "")) field.src = picture;
  }
  return element;
}
