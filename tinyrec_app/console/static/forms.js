// Labelled controls, and the two kinds of form: one that changes something, and one that chooses what is shown.

import { closeToast, once } from "./actions.js";
import { fill, h, reveal } from "./dom.js";
import { here, link } from "./place.js";
import { later, settled } from "./states.js";

export const AS_TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export function field(label, name, value, attributes = {}) {
  return h("label", label, h("input", { id: name, name, value, ...AS_TYPED, ...attributes }));
}

export function numberField(label, name, value, max) {
  const control = field(label, name, value, { type: "number", min: 1, max, required: true });
  control.classList.add("short");
  return control;
}

/** `choices` are pairs of a value and its label. */
export function choice(label, name, value, choices, attributes = {}) {
  const options = choices.map(([own, text]) => h("option", { value: own, selected: own === value }, text));
  return h("label", h("span", label), h("select", { id: name, name, "aria-label": label, ...attributes }, options));
}

export function slotChoices(slots, none) {
  return [["", none], ...slots.map(({ name }) => [name, name])];
}

export function check(label, name, checked) {
  return h("label.check", h("input", { id: name, name, type: "checkbox", value: "true", checked }), label);
}

/** A control that is not shown gives no value. */
export function showIf(control, matters) {
  control.disabled = (control.closest(".picker") ?? control.closest("label")).hidden = !matters;
}

/** A form's values by name, without spaces around them. It throws if a picker has text that matches nothing. */
export async function valuesOf(fields) {
  for (const picker of fields.querySelectorAll(".picker:not([hidden])")) await picker.settle();
  const trimmed = ([name, value]) => [name, typeof value === "string" ? value.trim() : value];
  return Object.fromEntries([...new FormData(fields)].map(trimmed));
}

/** `submit` gets the values, once. What it throws is shown in the form. The form keeps its input either way. */
export function form(verb, submit, ...controls) {
  const error = h("p.error", { role: "alert" });
  const button = h("button.primary", { id: verb.toLowerCase().replaceAll(" ", "-") }, verb);
  async function work() {
    fill(error);
    await submit(await valuesOf(fields));
  }
  function onFailure({ message }) {
    fill(error, message).scrollIntoView({ block: "nearest" });
    closeToast();
  }
  const fields = h(
    "form.fields",
    { onsubmit: once(button, work, onFailure), oninput: () => fill(error) },
    controls,
    button,
    error,
  );
  return fields;
}

/**
 * A form that chooses what is shown, and after it what `draw` gives for the address's parameters.
 *
 * Each change goes into the address at once, and only the result is drawn again. `draw` may be async. It may throw a
 * Refusal for a bad address, which is then shown below the form.
 */
export function viewForm(page, controls, draw) {
  const drawn = (parameters) => later(async () => draw(parameters));
  const result = h("div.result", drawn(here().parameters));
  let latestTurn;

  async function apply(event) {
    event.preventDefault();
    const turn = (latestTurn = Symbol());
    const values = await valuesOf(fields).catch(() => null); // the picker itself says what is wrong
    if (turn !== latestTurn || !fields.isConnected) return;
    result.hidden = !values;
    if (!values) return result.removeAttribute("aria-busy");
    if (link(page, values) !== location.hash) history.pushState(null, "", link(page, values));
    // The old result stays until the new one is whole, so nothing jumps.
    result.setAttribute("aria-busy", "true");
    const next = h("div", drawn(here().parameters));
    await settled(next);
    if (turn !== latestTurn) return;
    fill(result, next.firstChild).removeAttribute("aria-busy");
    reveal(result);
  }

  const forEnter = h("button", { hidden: true }, "Show");
  const fields = h("form.fields", { onchange: apply, onsubmit: apply, novalidate: true }, controls, forEnter);
  return [h("section.card", { "aria-label": "Choose" }, fields), result];
}
