// Draws a list of items, as plain tiles or from the shop's own <template>.

const FIELD = "[data-tinyrec-field]";
const SAMPLE_FIELDS = { title: "-", price: "0", old_price: "", brand: "-", category: "-", reason: "-", picture: "", link: "#" };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** In the page's language. With no currency, a price is a plain number. */
function moneyFormat(place, currency) {
  const style = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
  try {
    return new Intl.NumberFormat(place.closest("[lang]")?.lang || undefined, style);
  } catch {
    return new Intl.NumberFormat(undefined, style); // the language is misspelt
  }
}

/** The text of each field that a tile can show. It is empty if the item lacks it, or if an address is unsafe. */
function fieldsOf({ itemid, title, picture, link, price, old_price, brand, category, reason }, money) {
  const hasPrice = typeof price === "number";
  return {
    title: title || itemid,
    price: hasPrice ? money.format(price) : "",
    old_price: hasPrice && old_price > price ? money.format(old_price) : "",
    brand: brand ?? "",
    category: category ?? "",
    reason: reason ?? "",
    picture: /^(https?:\/\/|\/|data:image\/)/i.test(picture) ? picture : "",
    link: /^(https?:\/\/|\/)/i.test(link) ? link : "",
  };
}

/** A picture that is missing or broken gives way to the template's own, or else to an empty box of its size. */
function setPicture(image, address) {
  const candidates = [address, image.getAttribute("src")].filter(Boolean);
  function tryNext() {
    if (candidates.length) return image.setAttribute("src", candidates.shift());
    image.removeEventListener("error", tryNext);
    image.removeAttribute("src");
    image.alt = "";
    image.classList.add("tinyrec-no-picture");
  }
  image.classList.add("tinyrec-picture");
  image.removeAttribute("srcset");
  if (!image.hasAttribute("alt")) image.alt = "";
  image.addEventListener("error", tryNext);
  tryNext();
}

function plainTile({ title, price, old_price, picture, link }) {
  const image = make("img", { loading: "lazy" });
  setPicture(image, picture);
  const prices = [price, old_price && " ", old_price && make("s", {}, old_price)];
  const content = [
    image,
    make("span", { className: "tinyrec-title" }, title),
    make("span", { className: price ? "tinyrec-price" : "tinyrec-no-price" }, ...prices),
  ];
  return make("li", {}, link ? make("a", { href: link }, ...content) : make("div", {}, ...content));
}

function fillField(element, name, value) {
  if (name === "picture") setPicture(element, value);
  else if (name !== "link") element.textContent = value;
  else if (value) element.setAttribute("href", value);
  else element.removeAttribute("href");
  // A link that holds other fields stays, since they would go with it.
  const stays = name === "picture" || (name === "link" && element.querySelector(FIELD));
  if (!stays) setHidden(element, !value);
}

function templateTile(template, fields) {
  const content = document.importNode(template.content, true);
  for (const element of content.querySelectorAll(FIELD)) {
    fillField(element, element.dataset.tinyrecField, fields[element.dataset.tinyrecField]);
  }
  const isTile = content.childElementCount === 1 && content.firstElementChild.matches("li");
  return isTile ? content.firstElementChild : make("li", {}, content);
}

/** The slot's template, if it has one. A faulty one is an error. */
function templateOf(place) {
  const id = place.dataset.template;
  const template = id ? document.getElementById(id) : place.querySelector(":scope > template");
  if (id && !template?.matches("template")) throw new Error(`the page has no <template> with the id ${id}`);
  for (const element of template?.content.querySelectorAll(FIELD) ?? []) {
    const name = element.dataset.tinyrecField;
    const tag = { picture: "img", link: "a" }[name];
    if (!Object.keys(SAMPLE_FIELDS).includes(name)) {
      throw new Error(`data-tinyrec-field="${name}" is not one of ${Object.keys(SAMPLE_FIELDS).join(", ")}`);
    }
    if (tag ? !element.matches(tag) : element.matches("script, style")) {
      throw new Error(`data-tinyrec-field="${name}" cannot be on <${element.localName}>`);
    }
  }
  return template;
}

function tileOf(template, fields) {
  const tile = template ? templateTile(template, fields) : plainTile(fields);
  tile.classList.add("tinyrec-item");
  return tile;
}

const listOf = (template, tiles) => make("ol", { className: `tinyrec-items${template ? "" : " tinyrec-plain"}` }, ...tiles);

function itemList(place, { items, currency }) {
  const [template, money] = [templateOf(place), moneyFormat(place, currency)];
  const tiles = items.map((item) => {
    const tile = tileOf(template, fieldsOf(item, money));
    Object.assign(tile.dataset, { shopid: item.shopid, itemid: item.itemid });
    return tile;
  });
  return listOf(template, tiles);
}

/** Tiles like those to come, to measure their room by. */
function sampleList(place, length) {
  const template = templateOf(place);
  const tiles = Array.from({ length }, () => tileOf(template, SAMPLE_FIELDS));
  return listOf(template, tiles);
}
