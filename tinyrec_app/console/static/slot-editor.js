// Making or changing a slot, beside a preview. Nothing is live until it is saved.

import { toast } from "./actions.js";
import { get, path, send } from "./api.js";
import { boostsEditor, capsEditor, filterEditor } from "./conditions.js";
import { fill, h, refill } from "./dom.js";
import { check, choice, field, form, numberField, showIf } from "./forms.js";
import { itemIn, named, spelled, titleOf, withDetails } from "./items.js";
import { PERIODS, STRATEGY_CHOICES, uses } from "./labels.js";
import { productPicker } from "./pickers.js";
import { go, link } from "./place.js";
import { slotPreview } from "./slot-preview.js";
import { slotSnippet } from "./snippets.js";
import { changed, failure, polled } from "./states.js";
import { STRATEGIES } from "./strategies.js";

const LONGEST_LIST = 50;
const TYPING_PAUSE_MS = 250;
const NEW_OPTIONS = { strategy: "for_you", limit: 8, min_degree: 1, period: "day", fill: true, details: true };
const NEW = { options: { ...NEW_OPTIONS, off: false, filter: "", boost: [], cap: [], repeats: false }, pins: [] };

const routeOf = (name) => path`admin/v1/slots/${name}`;

/** `edit` is the name of a slot that exists. The other parameters are for the preview. */
export async function slotEditor({ edit, ...viewer }, site) {
  const [{ fields }, stored] = await Promise.all([get("admin/v1/fields"), edit && readSlot(edit)]);
  const back = h("a", { href: link("slots") }, "All slots");
  if (edit && !stored) return [failure(`There is no slot “${edit}”.`), back];

  /** What the form was opened on, or has last saved. */
  const saved = { name: edit, settings: stored || null };
  const unsaved = unsavedDraft(saved);
  const { options, pins } = unsaved?.settings ?? (stored || NEW);
  const parts = {
    filter: filterEditor(fields, options.filter),
    boost: boostsEditor(fields, options.boost),
    cap: capsEditor(fields, options.cap),
    pins: await pinsEditor(pins, site),
  };
  const [about, snippet] = [h("p.quiet.whole"), h("div.later")];
  const group = (title, advice, part) => h("fieldset", h("legend", title, " ", h("small", advice)), part.element);
  const editor = form(
    "Save the slot",
    save,
    field("Name", "name", edit ?? unsaved?.name, {
      required: true,
      readonly: Boolean(edit),
      maxlength: 64,
      placeholder: "product-page",
    }),
    choice("Strategy", "strategy", options.strategy, STRATEGY_CHOICES, { "data-focus": Boolean(edit) }),
    numberField("Products", "limit", options.limit, LONGEST_LIST),
    about,
    numberField("Clicked by at least", "min_degree", options.min_degree),
    choice("Sold in the last", "period", options.period, PERIODS),
    check("Top up a short list", "fill", options.fill),
    check("Allow what was seen or bought", "repeats", options.repeats),
    check("Send titles and prices", "details", options.details),
    check("Turned off", "off", options.off),
    group("Filter", "Only what passes every condition is shown.", parts.filter),
    group("Boosts", "Multiply the score of what passes.", parts.boost),
    group("Caps", "Keep the list varied.", parts.cap),
    group("Pins", "Hold a product at one position.", parts.pins),
  );

  function read() {
    const { strategy, period, limit, min_degree, fill, repeats, details, off } = editor.elements;
    const whole = (control, otherwise) => (control.value && control.validity.valid ? Number(control.value) : otherwise);
    const switches = Object.fromEntries([fill, repeats, details, off].map(({ name, checked }) => [name, checked]));
    const numbers = { limit: whole(limit, options.limit), min_degree: whole(min_degree, options.min_degree) };
    const criteria = { filter: parts.filter.read(), boost: parts.boost.read(), cap: parts.cap.read() };
    return {
      options: { strategy: strategy.value, period: period.value, ...numbers, ...switches, ...criteria },
      pins: parts.pins.read(),
    };
  }

  async function save({ name }) {
    saved.settings = await send("POST", routeOf(name), { was: saved.settings, new: read() });
    forgetDraft(saved);
    saved.name = name;
    restored.hidden = true;
    editor.elements.name.readOnly = true;
    history.replaceState(null, "", link("slots", { edit: name }));
    toast(`Saved the slot ${name}. It is live.`);
  }

  function showWhatMatters() {
    const { name, strategy } = editor.elements;
    for (const option of ["min_degree", "period", "repeats"])
      showIf(editor.elements[option], uses(strategy.value, option));
    fill(about, STRATEGIES[strategy.value].description);
    const slot = { name: name.value.trim(), strategy: strategy.value };
    refill(
      snippet,
      /^[\w.-]+$/.test(slot.name) ? slotSnippet(slot, site) : h("p.quiet", "Give the slot a name first."),
    );
  }

  let typing;
  for (const type of ["input", "change"]) {
    editor.addEventListener(type, () => {
      showWhatMatters();
      keepDraft(saved, { name: editor.elements.name.value, settings: read() });
      clearTimeout(typing);
      typing = setTimeout(changed, TYPING_PAUSE_MS);
    });
  }
  showWhatMatters();

  const discard = () => (forgetDraft(saved), go("slots", edit ? { edit } : { new: "slot" }));
  const restored = h(
    "p.notice",
    { hidden: !unsaved },
    "These are the changes that you had not saved. ",
    h("button", { type: "button", onclick: discard }, "Discard them"),
  );
  const draft = () => ({ name: saved.name, settings: read(), isSaved: areEqual(read(), saved.settings) });
  const { strip, preview } = slotPreview(draft, viewer, parts.pins.add);
  return [
    h("p.lead", back, " · The preview follows each change. Your site follows when you save."),
    restored,
    polled(() => whatOthersDid(saved), othersNotice),
    h(
      "div.slot-editor",
      strip,
      h("section.card", { "aria-label": "Settings" }, h("h2", edit ? `The slot ${edit}` : "A new slot"), editor),
      preview,
      h("section.card", { "aria-label": "Snippet" }, h("h2", "Put it on a page"), snippet),
    ),
  ];
}

const draftKey = ({ name = "" }) => `draft of the slot ${name}`;

/** The tab keeps a draft until it is saved, so that leaving the page or reloading it loses nothing. */
function keepDraft(saved, draft) {
  if (areEqual(draft.settings, saved.settings)) forgetDraft(saved);
  else sessionStorage.setItem(draftKey(saved), JSON.stringify({ ...draft, was: saved.settings }));
}

function forgetDraft(saved) {
  sessionStorage.removeItem(draftKey(saved));
}

/** One of an earlier state of the slot is left out, since saving it would overwrite someone's change. */
function unsavedDraft(saved) {
  const draft = JSON.parse(sessionStorage.getItem(draftKey(saved)));
  return draft && areEqual(draft.was, saved.settings) ? draft : null;
}

function readSlot(name) {
  return get(routeOf(name)).catch((error) => (error.code === "not_found" ? null : Promise.reject(error)));
}

function areEqual(a, b) {
  const keys = ["options", ...Object.keys(NEW.options), "pins", "shopid", "itemid", "position", "beside"];
  return JSON.stringify(a, keys) === JSON.stringify(b, keys);
}

async function whatOthersDid(saved) {
  const { name, settings } = saved;
  if (!name) return {};
  const [stored, { experiments }] = await Promise.all([readSlot(name), get("admin/v1/experiments")]);
  const isOthers = settings === saved.settings && !areEqual(stored, settings);
  const experiment = experiments.find(({ slot, stopped_at }) => slot === name && !stopped_at)?.name;
  return { name, experiment, fate: isOthers && (stored ? "changed" : "removed") };
}

function othersNotice({ name, experiment, fate }) {
  const reopen = h("button", { type: "button", onclick: () => go("slots", { edit: name }) }, "Open it as it is now");
  const test = h("a", { href: link("experiments", { name: experiment }) }, experiment);
  return [
    fate &&
      h(
        "p.notice.bad",
        `Someone has ${fate} this slot since you opened it, so it cannot be saved. `,
        fate === "changed" && reopen,
      ),
    experiment &&
      h("p.notice", "The experiment ", test, " is running on this slot. Until it stops, only the pins can change."),
  ];
}

async function pinsEditor(given, { has_shops }) {
  const rows = new Map();
  const list = h("ul.pins");
  const picker = productPicker("Pin a product", "pin", "", { onPick: ({ value }) => add(itemIn(value)) });
  const read = () => [...rows.values()].map(({ pin, position }) => ({ ...pin, position: Number(position.value) || 1 }));
  const keyOf = (pin) => JSON.stringify([spelled(pin), pin.beside && spelled(pin.beside)]);
  const announceChange = () => list.dispatchEvent(new Event("change", { bubbles: true }));

  /** The pin counts at once. Its row comes when its title is known. */
  async function show(pin) {
    const key = keyOf(pin);
    const label = numberField("Position", `position-${key}`, pin.position, LONGEST_LIST);
    const row = list.appendChild(h("li.fields"));
    rows.get(key)?.row.remove();
    rows.delete(key);
    rows.set(key, { pin, row, position: label.lastChild });
    const [item, beside] = await withDetails(
      [pin, pin.beside].filter(Boolean).map(({ shopid, itemid }) => ({ shopid, itemid })),
    );
    const onclick = () => {
      rows.delete(key);
      row.remove();
      announceChange();
      picker.querySelector("input").focus();
    };
    const remove = h("button.once", { type: "button", "aria-label": `Unpin ${titleOf(item)}`, onclick }, "×");
    fill(row, named(item), beside && h("span.tag", `beside ${titleOf(beside)}`), label, remove);
  }

  function add({ shopid, itemid }, position) {
    if (!shopid && has_shops)
      return toast("A pin needs the product's shop, and no shop has sold or shown that product yet.");
    const taken = new Set(read().flatMap((pin) => (pin.beside ? [] : [pin.position])));
    const firstFree = Array.from({ length: LONGEST_LIST }, (_, n) => n + 1).find((place) => !taken.has(place));
    show({ kind: "pin", shopid, itemid, position: position ?? firstFree ?? 1, beside: null });
    announceChange();
  }

  await Promise.all(given.map(show));
  return { element: [list, picker], read, add };
}
