// Links to the pages of a long list.

import { focus, h, number } from "./dom.js";
import { link } from "./place.js";
import { Refusal } from "./states.js";

let turned;

/** How many entries the address skips. */
export function offsetIn(parameters, name = "offset") {
  const text = String(parameters[name] ?? 0);
  if (!/^\d{1,9}$/.test(text)) throw new Refusal(`The address asks for a page that cannot exist: “${text}”.`);
  return Number(text);
}

/** It belongs in the list's own section. `name` is the parameter that holds the offset. */
export function pager(page, parameters, total, size, name = "offset") {
  const offset = offsetIn(parameters, name);
  const onclick = () => (turned = name);
  const step = (label, to) => h("a.button", { href: link(page, { ...parameters, [name]: to }), onclick }, label);
  const marked = { "data-pager": name };
  if (!offset && total <= size) return h("div", { ...marked, hidden: true });
  if (offset >= total) {
    const notice = h("p.notice", `This page is past the end of the list, which has ${number(total)}.`);
    return h("div.buttons", marked, notice, step("First page", 0));
  }
  return h(
    "div.buttons.pager",
    marked,
    offset > 0 && step("Previous", Math.max(0, offset - size)),
    h("span.quiet", `${number(offset + 1)} to ${number(Math.min(offset + size, total))} of ${number(total)}`),
    offset + size < total && step("Next", offset + size),
  );
}

/** If a pager led to this view, go to the top of its list, and say so. */
export function showTurnedPage(view) {
  const list = turned && view.querySelector(`[data-pager=${turned}]`)?.closest("section");
  turned = undefined;
  if (!list) return false;
  focus(list, { preventScroll: true });
  list.scrollIntoView();
  return true;
}
