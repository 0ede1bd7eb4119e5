// Where the console is. All of it is in the address, so any view can be bookmarked or sent on.

import { query } from "./api.js";

export function here() {
  const [, page, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { page, parameters: Object.fromEntries(new URLSearchParams(search)) };
}

export function link(page, parameters = {}) {
  return `#/${page}${query(parameters)}`;
}

/** Draws that page anew, with its forms, even if it is the present one. */
export function go(page, parameters) {
  const target = link(page, parameters);
  if (target === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}
