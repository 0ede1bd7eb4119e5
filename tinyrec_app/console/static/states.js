// What a page shows while it waits, when it has no data, when something fails, and when it is out of date.
//
// Buttons, questions and toasts are in actions.js.

import { ApiError } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { link } from "./place.js";

const REFRESH_MS = 3000;
const SLOW_MS = 5000;

const pending = new WeakMap();
const reloads = new WeakMap();
const outOfDate = new WeakMap();

/** A box that gets what `load` gives, once. */
export function later(load) {
  const box = waitingBox();
  const drawn = load().catch(failureOf);
  pending.set(
    box,
    drawn.then((content) => fill(box, content).removeAttribute("aria-busy")),
  );
  return box;
}

/**
 * A box that keeps itself current, until it leaves the page or `isDone` says so.
 *
 * `load` gives plain data, and `draw` is called whenever that differs. Keep forms out of it, since a new drawing would
 * lose their input. While the server fails or is slow, the last drawing stays, and the page says how old it is.
 */
export function polled(load, draw, everyMs = REFRESH_MS, isDone = () => false) {
  const box = waitingBox();
  const firstDrawing = Promise.withResolvers();
  let shown, loadedAt, timer, latestTurn;

  async function reload() {
    clearTimeout(timer);
    const turn = (latestTurn = Symbol());
    const warn = (cause) => loadedAt && markOutOfDate(box, { loadedAt, cause });
    const slow = setTimeout(() => turn === latestTurn && warn("The server is slow to answer."), SLOW_MS);
    const found = await load().catch((error) => error);
    clearTimeout(slow);
    if (turn !== latestTurn) return;
    if (found?.mayPass && loadedAt) warn(found.message);
    else show(found);
    if (found instanceof Error || !isDone(found)) timer = setTimeout(tick, everyMs);
  }

  function show(found) {
    const isFailure = found instanceof Error;
    const now = isFailure ? found.message : JSON.stringify([found]);
    try {
      if (now !== shown) refill(box, isFailure ? failureOf(found) : draw(found));
    } catch (error) {
      fill(box, failureOf(error));
    }
    [shown, loadedAt] = [now, isFailure ? undefined : new Date()];
    markOutOfDate(box, null);
    box.removeAttribute("aria-busy");
    firstDrawing.resolve();
  }

  function tick() {
    // A box that is not in the document has been left, unless its view is still being put together.
    if (box.isConnected && !document.hidden) reload();
    else if (box.isConnected || document.querySelector("[aria-busy]")) timer = setTimeout(tick, everyMs);
  }

  pending.set(box, firstDrawing.promise);
  reloads.set(box, reload);
  reload();
  return box;
}

/** After a change: every polled box loads again at once. Forms stay as they are. */
export function changed() {
  for (const box of document.querySelectorAll(".later")) reloads.get(box)?.();
}

document.addEventListener("visibilitychange", () => document.hidden || changed());

function waitingBox() {
  return h("div.later", { "aria-busy": "true" }, h("p.loading", "Loading…"));
}

/** Waits until every box in the view has been drawn. */
export async function settled(view) {
  let box;
  while ((box = view.querySelector(".later[aria-busy]"))) await pending.get(box);
}

function markOutOfDate(box, state) {
  outOfDate.set(box, state);
  box.classList.toggle("out-of-date", Boolean(state));
  showWhatIsOutOfDate();
}

export function showWhatIsOutOfDate() {
  const states = [...document.querySelectorAll(".out-of-date")].map((box) => outOfDate.get(box));
  const [oldest] = states.sort((a, b) => a.loadedAt - b.loadedAt);
  const text = oldest
    ? `Not current: what is faded is from ${oldest.loadedAt.toLocaleTimeString()}. ${oldest.cause}`
    : "";
  const banner = document.querySelector("#out-of-date");
  if (banner.textContent !== text) banner.textContent = text;
}

/** A message for the reader, such as one about a bad address. Any other plain Error is a fault of the script. */
export class Refusal extends Error {}

function failureOf(error) {
  if (!(error instanceof ApiError || error instanceof Refusal)) reportError(error);
  return error.code === "not_built" ? toSetUp("Not ready yet", error.message) : failure(error.message);
}

export function failure(message) {
  return h("p.notice.bad", { role: "alert" }, message);
}

/** `next` is what helps, such as a link. */
export function empty(title, advice, next) {
  return h("div.empty", h("h2", title), h("p", advice), next);
}

export function toSetUp(title, advice) {
  return empty(title, advice, h("a.button", { href: link("setup") }, "Go to Set-up"));
}
