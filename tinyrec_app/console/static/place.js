// Where the console is. All of it is in the address, so any view can be bookmarked or sent on.

import { query } from "./api.js";

export function here() {
  const [, page, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/s);
  return { page, parameters: Object.fromEntries(new URLSearchParams(search)) };
}

export function link(page, parameters = {}) {
  return `#/${page}${query(parameters)}`;
}

export function go(page, parameters) {
  const target = link(page, parameters);
  if (target === location.hash) refresh();
  else location.hash = target;
}

export function refresh() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
