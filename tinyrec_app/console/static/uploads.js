// Uploading products and orders, and the list of past loads.

import { h } from "./dom.js";

/** `kind` is "products" or "orders". */
export function uploadForm(kind) {
  return h("div.upload", { id: `upload-${kind}` });
}

export function loadsTable() {
  return h("div.loads");
}
