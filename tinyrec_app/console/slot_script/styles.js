// The look of the lists, and hiding that the shop's CSS cannot undo.

// :where() has no weight, so any rule of the shop's own wins.
// A plain tile's height does not depend on its item, so its room is known before the item is.
const STYLE = `
  :where(.tinyrec-items) { display: grid; grid-template-columns: repeat(auto-fill, minmax(8.5em, 1fr));
    gap: 1em; margin: 0; padding: 0; list-style: none; flex-grow: 1 }
  :where(.tinyrec-item) { min-width: 0; overflow-wrap: anywhere }
  :where(.tinyrec-plain > .tinyrec-item > *) { display: grid; gap: 0.5em; color: inherit; text-decoration: none }
  :where(.tinyrec-picture) { display: block }
  :where(.tinyrec-picture:not([width])) { width: 100%; aspect-ratio: 1; object-fit: contain }
  :where(.tinyrec-plain .tinyrec-picture) { border-radius: 0.5em }
  :where(.tinyrec-no-picture) { content: linear-gradient(#8882, #8882) }
  :where(.tinyrec-title) { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2;
    overflow: hidden; line-height: 1.3; min-height: 2.6em }
  :where(.tinyrec-price, .tinyrec-no-price) { font-weight: 600; line-height: 1.3; min-height: 1.3em }
  :where(.tinyrec-price s) { font-weight: normal; font-size: 0.85em; line-height: 1; opacity: 0.7 }
  @supports not (aspect-ratio: 1) { :where(.tinyrec-picture:not([width])) { height: 8.5em } }`;

/** A strict content security policy allows an adopted sheet, which Safari has only from 16.4. */
function addStyle() {
  if (!document.adoptedStyleSheets) {
    return document.head.prepend(Object.assign(document.createElement("style"), { nonce, textContent: STYLE }));
  }
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
}

const ownStyles = new WeakMap();

/** Turns on or off an inline !important, which beats any sheet. The element's own inline value comes back after. */
function forceStyle(element, property, value, isOn) {
  const { style } = element;
  const current = [style.getPropertyValue(property), style.getPropertyPriority(property)];
  if (isOn === (current[0] === value && current[1] === "important")) return;
  if (isOn) ownStyles.set(element, { ...ownStyles.get(element), [property]: current });
  style.setProperty(property, ...(isOn ? [value, "important"] : (ownStyles.get(element)?.[property] ?? [""])));
}

function setHidden(element, isHidden) {
  element.toggleAttribute("hidden", isHidden);
  forceStyle(element, "display", "none", isHidden);
}

/** An invisible element keeps its room. */
const setInvisible = (element, isInvisible) => forceStyle(element, "visibility", "hidden", isInvisible);
