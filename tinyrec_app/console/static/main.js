// Shows the page that the address names.

import { get, send } from "./api.js";
import { contacts } from "./contacts.js";
import { fill, h } from "./dom.js";
import { experiments } from "./experiments.js";
import { generations } from "./generations.js";
import { neighbours } from "./neighbours.js";
import { here, link } from "./place.js";
import { request } from "./request.js";
import { results } from "./results.js";
import { rules } from "./rules.js";
import { sellers } from "./sellers.js";
import { slots } from "./slots.js";
import { settled } from "./states.js";

const PAGES = {
  try: ["Try a request", request],
  results: ["Results", results],
  experiments: ["Experiments", experiments],
  item: ["Neighbours", neighbours],
  sellers: ["Best sellers", sellers],
  contacts: ["Contacts", contacts],
  rules: ["Rules", rules],
  slots: ["Slots", slots],
  generations: ["Generations", generations],
};

const main = document.querySelector("main");
const focusHeading = () => main.querySelector("h1").focus();
let shownPage, latest;

async function show() {
  const { page: named, parameters } = here();
  const page = Object.hasOwn(PAGES, named) ? named : "try";
  const [title, render] = PAGES[page];
  const view = (latest = h("div.page", h("h1", { tabindex: -1 }, title), render(parameters)));
  const [isFirst, isSame] = [!shownPage, page === shownPage];
  if (isSame) {
    // The old view stays until the new one is whole, so nothing jumps.
    main.setAttribute("aria-busy", "true");
    await settled(view);
    if (view !== latest) return;
  }
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  fill(main, view).removeAttribute("aria-busy");
  shownPage = page;
  document.title = `${title} · tinyrec`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === link(page) ? "page" : null;
  const next = isSame && (view.querySelector("[data-focus]") ?? (focused && document.getElementById(focused)));
  if (next) next.focus();
  else if (!isFirst) focusHeading();
}

const tabs = Object.entries(PAGES).map(([page, [title]]) => h("a", { href: link(page) }, title));
fill(document.querySelector("nav"), tabs);
document.querySelector("#skip").addEventListener("click", focusHeading);
addEventListener("hashchange", show);
show();

const signOut = document.querySelector("#sign-out");
signOut.addEventListener("click", () => send("DELETE", "console/session").then(() => location.reload()));
signOut.hidden = !(await get("console/session")).signed_in;
