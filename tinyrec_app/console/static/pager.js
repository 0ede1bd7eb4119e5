// Links to the pages of a long list.

import { h, number } from "./dom.js";
import { link } from "./place.js";

export function pager(page, parameters, total, size) {
  const offset = Number(parameters.offset ?? 0);
  const step = (id, to) => h("a.button", { id, href: link(page, { ...parameters, offset: to }) }, id);
  if (!offset && total <= size) return null;
  return h(
    "div.buttons.pager",
    offset > 0 && step("Previous", Math.max(0, offset - size)),
    offset < total &&
      h("span.quiet", `${number(offset + 1)} to ${number(Math.min(offset + size, total))} of ${number(total)}`),
    offset + size < total && step("Next", offset + size),
  );
}
