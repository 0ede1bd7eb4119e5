// A text box that suggests as one types, and takes only something that exists.

import { fill, h } from "./dom.js";
import { AS_TYPED } from "./forms.js";

const TYPING_PAUSE_MS = 120;

/**
 * `kind` has the `noun`, and `find(text)`, which gives options: `{ value, text, detail, picture, exact }`. It may have
 * `describe(value)`, the option of a value that came with the page, and `unknown(text)`, that of an id which nothing
 * has. Such an id is offered only if the picker `takesUnknown`, and is never taken without being chosen.
 *
 * With `onPick`, the choice goes there, and the box is left empty for the next.
 */
export function combobox(kind, label, name, value = "", options = {}) {
  const { required, takesUnknown, onPick, placeholder = kind.placeholder } = options;
  let chosen, typing, latestSearch;
  let offered = [];
  let active = -1;

  const stored = h("input", { type: "hidden", name: !onPick && name });
  const thumbnail = h("span.thumbnail");
  const note = h("small.note", { id: `${name}-note`, "aria-live": "polite" });
  const list = h("ul.options", {
    id: `${name}-options`,
    role: "listbox",
    "aria-label": "Suggestions",
    tabindex: -1,
    hidden: true,
  });
  const box = h("input", {
    id: name,
    role: "combobox",
    "aria-autocomplete": "list",
    "aria-expanded": "false",
    "aria-controls": list.id,
    "aria-describedby": note.id,
    maxlength: 500,
    placeholder,
    ...AS_TYPED,
    oninput,
    onkeydown,
    onblur,
    onclick: () => list.hidden && suggest(),
    onchange: (event) => event.stopPropagation(),
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // which would take the focus from the box

  function show(option) {
    chosen = option;
    [stored.value, box.value] = [option?.value ?? "", option?.text ?? ""];
    fill(thumbnail, option?.picture?.());
    say(option?.detail || "");
  }

  function say(text, isFault = false) {
    note.textContent = text;
    box.ariaInvalid = isFault ? "true" : null;
  }

  function announceChange() {
    stored.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function pick(option) {
    close();
    show(onPick ? undefined : option);
    if (onPick) onPick(option);
    else announceChange();
  }

  function oninput() {
    [chosen, stored.value] = [undefined, ""];
    fill(thumbnail);
    say("");
    close();
    typing = setTimeout(suggest, TYPING_PAUSE_MS);
    if (!onPick && !box.value.trim()) announceChange();
  }

  async function suggest() {
    const [search, text] = [(latestSearch = Symbol()), chosen ? "" : box.value.trim()];
    const found = await kind.find(text).catch((error) => error);
    if (search !== latestSearch || document.activeElement !== box) return;
    if (found instanceof Error) return say(found.message, true);
    const mayBeNew = takesUnknown && text && !found.some(({ exact }) => exact);
    const asNew = mayBeNew
      ? [{ ...kind.unknown(text), detail: `No ${kind.noun} has this id. Use it all the same.` }]
      : [];
    if (text && !found.length) say(nothingMatches(text), true);
    open([...found, ...asNew]);
  }

  function open(found) {
    const row = (option, n) =>
      h(
        "li",
        { id: `${list.id}-${n}`, role: "option", onclick: () => pick(option) },
        option.picture?.(),
        h("span.names", h("b", option.text), option.detail && h("small", option.detail)),
      );
    fill(list, (offered = found).map(row)).hidden = !found.length;
    box.ariaExpanded = String(found.length > 0);
    activate(-1);
  }

  function close() {
    clearTimeout(typing);
    latestSearch = undefined;
    open([]);
  }

  function activate(place) {
    active = place;
    for (const [n, row] of [...list.children].entries()) row.ariaSelected = String(n === place);
    box.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && list.hidden) suggest();
    else if (step) activate((Math.max(active, Math.min(-step, 0)) + step + offered.length) % offered.length);
    else if (event.key === "Escape" && !list.hidden) close();
    else if (event.key === "Enter" && active >= 0) pick(offered[active]);
    else if (event.key === "Enter" && onPick) settle().catch(() => {});
    else return;
    event.preventDefault();
  }

  function onblur() {
    close();
    // So that a form which shows a result learns that its result is no longer the one asked for.
    if (!chosen && box.value.trim()) settle().catch(announceChange);
  }

  function nothingMatches(text) {
    return `No ${kind.noun} matches “${text}”.`;
  }

  /** Takes the one thing that the text names exactly. Otherwise it says why not, and throws that. */
  async function settle() {
    const text = box.value.trim();
    if (chosen || (!text && !required)) return;
    const found = text ? await kind.find(text) : [];
    if (chosen || text !== box.value.trim()) return settle();
    const exact = found.filter((option) => option.exact);
    if (exact.length === 1) return pick(exact[0]);
    let fault = text ? nothingMatches(text) : `Choose a ${kind.noun}.`;
    if (found.length) fault = `“${text}” names no single ${kind.noun}. Choose one from the list.`;
    if (document.activeElement === box && text) suggest();
    say(fault, true);
    throw new Error(fault);
  }

  /** A value from the page, which needs no check and is no change. */
  function set(value = "") {
    if (value && value === chosen?.value) return;
    const given = value ? { value, text: value } : undefined;
    show(given);
    if (!given) return;
    kind.describe?.(value).then(
      (option) => option && chosen === given && show({ ...option, value }),
      () => {}, // the id itself will do
    );
  }

  set(value);
  const picker = h("div.picker", h("label", { for: name }, label), h("div.box", thumbnail, box, list), note, stored);
  return Object.assign(picker, { settle, set });
}
