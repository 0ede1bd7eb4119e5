// Handing the reader a file.

import { h } from "./dom.js";

const KEPT_MS = 60_000;

/** `name` may have any characters, and ends with the file's extension. */
export function saveFile(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name.replace(/[^\p{L}\p{N}+_.-]+/gu, "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
