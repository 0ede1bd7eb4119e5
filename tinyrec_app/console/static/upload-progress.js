// How far the server has come with a preview, a load or an undo.

import { get, orElse, path } from "./api.js";
import { fill, h } from "./dom.js";

const ASK_MS = 500;

/** For `send`. The server itself gives up a minute sooner. */
export const LONGEST_WORK = { seconds: 16 * 60 };

/**
 * A ticket to send with the work, and a bar that follows it for as long as the bar is on the page.
 *
 * Only the host that does the work knows how far it is. While others answer, the bar stays as it was.
 */
export function progressOf(firstStage) {
  const ticket = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const [words, meter] = [h("span", `${firstStage}…`), h("progress", { "aria-label": "Progress" })];
  const bar = h("div.upload-progress", { role: "status" }, words, meter);

  async function ask() {
    if (!bar.isConnected) return;
    const { stage, share } = await orElse(get(path`admin/v1/upload-progress/${ticket}`), {});
    if (stage && words.textContent !== `${stage}…`) fill(words, `${stage}…`);
    if (share) meter.value = share;
    else if (stage) meter.removeAttribute("value");
    setTimeout(ask, ASK_MS);
  }

  setTimeout(ask, ASK_MS);
  return { ticket, bar };
}
