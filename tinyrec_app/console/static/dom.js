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

/** As `fill`, for a new drawing of the same thing. What was open stays open, and the focus stays where it was. */
export function refill(element, ...children) {
  const wasOpen = new Map([...byName(element, "details")].map(([name, details]) => [name, details.open]));
  const hadFocus = element.contains(document.activeElement);
  const [focused] = [...byName(element, FOCUSABLE)].find(([, one]) => one === document.activeElement) ?? [];
  fill(element, children);
  for (const [name, details] of byName(element, "details")) details.open = wasOpen.get(name) ?? details.open;
  if (hadFocus) focus(byName(element, FOCUSABLE).get(focused) ?? element, { preventScroll: true });
  return element;
}

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** Elements by their id, or else by their words and their place among those with the same words. */
function byName(element, selector) {
  const words = (one) => one.id || one.ariaLabel || (one.querySelector("summary") ?? one).textContent;
  const groups = Map.groupBy(element.querySelectorAll(selector), words);
  return new Map([...groups].flatMap(([name, alike]) => alike.map((one, n) => [`${n} ${name}`, one])));
}

/** Also for a heading or a box, which Tab still passes over. */
export function focus(element, options) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus(options);
}

/** Scrolls just far enough that its start is well in sight. On a phone, a result is often below the screen. */
export function reveal(element) {
  const below = element.getBoundingClientRect().top - 0.6 * innerHeight;
  if (below > 0) scrollBy(0, below);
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

export function price(value, currency) {
  return currency ? value.toLocaleString("en", { style: "currency", currency }) : money(value);
}

export function percent(share) {
  return share === null ? "–" : `${number(100 * share, share < 0.1 ? 2 : 1)}%`;
}

export function count(value, noun, plural = `${noun}s`) {
  return `${number(value)} ${value === 1 ? noun : plural}`;
}

export function time(iso) {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
