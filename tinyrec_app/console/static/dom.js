// Elements are made only here, and a string given to one is always text.

/** `h("a.chip", { href }, "text")`. The attributes are optional, and empty children are skipped. */
export function h(selector, ...rest) {
  return make("http://www.w3.org/1999/xhtml", selector, rest);
}

export function svg(selector, ...rest) {
  return make("http://www.w3.org/2000/svg", selector, rest);
}

function make(namespace, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

function isShown(value) {
  return value !== undefined && value !== null && value !== false;
}

export function number(value, decimals = 0) {
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export function money(value) {
  return number(value, 2);
}

export function percent(share) {
  return share === null ? "–" : `${number(100 * share, share < 0.1 ? 2 : 1)}%`;
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function time(iso) {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
