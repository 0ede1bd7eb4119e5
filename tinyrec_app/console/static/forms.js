// Labelled controls. Each has an id, by which it keeps the focus when a page is drawn again.

import { fill, h } from "./dom.js";
import { STRATEGIES } from "./strategies.js";

export function field(label, name, value, attributes = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("label", label, h("input", { id: name, name, value, ...plain, ...attributes }));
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

export function check(label, name, checked) {
  return h("label.check", h("input", { id: name, name, type: "checkbox", value: "true", checked }), label);
}

/** A control that is not shown gives no value. */
export function showIf(control, matters) {
  control.disabled = control.closest("label").hidden = !matters;
}

/** `submit` gets the values by name. What it throws is shown in the form, which keeps its input. */
export function form(verb, submit, ...controls) {
  const error = h("p.error", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    fill(error);
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
    } catch (failure) {
      fill(error, failure.message);
      fill(document.querySelector("#toast"));
    }
  }
  const button = h("button.primary", { id: verb.toLowerCase().replaceAll(" ", "-") }, verb);
  return h("form.fields", { onsubmit }, controls, button, error);
}

export const STRATEGY_CHOICES = Object.keys(STRATEGIES).map((name) => [name, name]);

/** Whether that parameter changes the strategy's list. */
export function uses(strategy, parameter) {
  return Boolean(STRATEGIES[strategy]?.parameters.includes(parameter));
}

export const PERIODS = [
  ["day", "24 hours"],
  ["week", "7 days"],
  ["month", "30 days"],
];

export function slotChoices(slots, none) {
  return [["", none], ...slots.map(({ name }) => [name, name])];
}
