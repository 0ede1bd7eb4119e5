// Changing something: a button that acts once, a question before it, and a word after it.

import { fill, h } from "./dom.js";
import { changed } from "./states.js";

/**
 * Makes `work` the handler of a button or a form, which ignores further clicks until it has ended.
 *
 * What it throws goes to `onFailure`. Whatever the outcome, the page then shows how things stand.
 */
export function once(button, work, onFailure) {
  button.classList.add("once");
  return async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await work();
    } catch (error) {
      onFailure(error);
    } finally {
      button.ariaDisabled = null;
      changed();
    }
  };
}

// By the second half of a double click, or a held key's repeat, another button may be in the first one's place.
document.addEventListener("click", (event) => event.detail > 1 && event.target.closest(".once") && ignore(event), true);
document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

export function action(label, work, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, label);
  button.addEventListener(
    "click",
    once(button, work, (error) => toast(error.message)),
  );
  return button;
}

/** It stays until it is closed or replaced, so there is time to reach its button by keyboard. */
export function toast(message, undo) {
  const close = h("button", { type: "button", "aria-label": "Close", onclick: closeToast }, "×");
  fill(document.querySelector("#toast"), h("span", message), undo && action("Undo", undo), close);
}

export function closeToast() {
  fill(document.querySelector("#toast"));
}

/** Whether the person agrees. While one question is open, another is not asked. */
export async function confirmed(question, detail, verb) {
  if (document.querySelector("dialog")) return false;
  const buttons = [h("button.once", "Cancel"), h("button.once.primary", { value: "yes" }, verb)];
  const dialog = h(
    "dialog.card",
    { "aria-label": question },
    h("h2", question),
    h("div", detail),
    h("form.buttons", { method: "dialog" }, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue === "yes";
}
