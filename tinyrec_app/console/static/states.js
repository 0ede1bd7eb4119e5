// What a page shows while it waits, when it has no data, and when something fails.

import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";

const pending = new WeakMap();

/** A box that gets what `load` gives. `ifNotBuilt` is shown for data that was never made. */
export function later(load, ifNotBuilt) {
  const box = h("div.later", { "aria-busy": "true" }, h("p.loading", "Loading…"));
  const loading = load()
    .catch((error) => {
      if (!(error instanceof ApiError)) reportError(error);
      return error.code === "not_built" && ifNotBuilt ? ifNotBuilt(error) : failure(error.message);
    })
    .then((content) => fill(box, content).removeAttribute("aria-busy"));
  pending.set(box, loading);
  return box;
}

/** Like `later`, but it loads again and again, and draws what has changed, until it is done or the page is left. */
export function polled(load, draw, everyMs, isDone = () => false) {
  let shown;
  let isLeft = false;
  addEventListener("hashchange", () => (isLeft = true), { once: true });

  async function again() {
    // Not under someone who is reading the numbers, or has the focus in it.
    if (!document.hidden && !box.querySelector("details[open], :focus-visible")) {
      const found = await load().catch((error) => error);
      const now = found instanceof Error ? found.message : JSON.stringify(found);
      if (now !== shown) fill(box, found instanceof Error ? failure(found.message) : draw(found));
      shown = now;
      if (isDone(found)) return;
    }
    if (!isLeft) setTimeout(again, everyMs);
  }

  const box = later(async () => {
    try {
      const found = await load();
      shown = JSON.stringify(found);
      return draw(found);
    } finally {
      setTimeout(again, everyMs);
    }
  });
  return box;
}

export async function settled(view) {
  let box;
  while ((box = view.querySelector(".later[aria-busy]"))) await pending.get(box);
}

export function failure(message) {
  return h("p.notice.bad", { role: "alert" }, message);
}

export function empty(title, advice, command) {
  return h("div.empty", h("h2", title), h("p", advice), command && h("pre", command));
}

export function noClicks() {
  const advice = "Build them from a click log. Running servers pick the build up by themselves, so just reload.";
  return empty("No recommendations yet", advice, "tinyrec build clicks.csv");
}

/** It stays until it is closed or replaced, so there is time to reach its button by keyboard. */
export function toast(message, undo) {
  const box = document.querySelector("#toast");
  const close = h("button", { type: "button", "aria-label": "Close", onclick: () => fill(box) }, "×");
  fill(box, h("span", message), undo && action("Undo", undo), close);
}

export function action(label, work, attributes = {}) {
  const onclick = () => work().catch((error) => toast(error.message));
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function confirmed(question, detail, verb) {
  const dialog = h(
    "dialog.card",
    { "aria-label": question },
    h("h2", question),
    h("p", detail),
    h("form.buttons", { method: "dialog" }, h("button", "Cancel"), h("button.primary", { value: "yes" }, verb)),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
