// Shows the page that the address names.

import { action, closeToast } from "./actions.js";
import { get, orElse, send } from "./api.js";
import { contacts } from "./contacts.js";
import { fill, focus, h, reveal } from "./dom.js";
import { experiments } from "./experiments.js";
import { generations } from "./generations.js";
import { showTurnedPage } from "./pager.js";
import { people } from "./people.js";
import { here, link } from "./place.js";
import { products } from "./products.js";
import { quality } from "./quality.js";
import { request } from "./request.js";
import { results } from "./results.js";
import { rules } from "./rules.js";
import { sellers } from "./sellers.js";
import { setup } from "./setup.js";
import { slots } from "./slots.js";
import { failure, later, settled, showWhatIsOutOfDate } from "./states.js";

/** By group and address, each page's title and the function that draws it. */
const GROUPS = {
  Lists: { slots: ["Slots", slots], rules: ["Rules", rules], try: ["Try a request", request] },
  Shop: {
    products: ["Products", products],
    people: ["People", people],
    sellers: ["Best sellers", sellers],
    contacts: ["Contacts", contacts],
  },
  Measure: { results: ["Results", results], experiments: ["Experiments", experiments], quality: ["Quality", quality] },
  Server: { setup: ["Set-up", setup], generations: ["Builds", generations] },
};
const NO_PAGE = ["No such page", () => failure("The console has no page at this address. Choose one from the menu.")];
const PAGES = Object.assign({}, ...Object.values(GROUPS));

const main = document.querySelector("main");
const menu = document.querySelector("#menu");
const focusHeading = () => focus(main.querySelector("h1"));
let shownPage, latest;

async function show() {
  if (!here().page) await goToFirstPage();
  const { page, parameters } = here();
  const [title, draw] = Object.hasOwn(PAGES, page) ? PAGES[page] : NO_PAGE;
  const view = (latest = h(
    "div.page",
    h("h1", title),
    later(async () => draw(parameters)),
  ));
  const [isFirst, isSame] = [!shownPage, page === shownPage];
  menu.ariaExpanded = "false";
  if (isSame) {
    // The old view stays until the new one is whole, so nothing jumps.
    main.setAttribute("aria-busy", "true");
    await settled(view);
    if (view !== latest) return;
  }
  const focusedId = main.contains(document.activeElement) && document.activeElement.id;
  fill(main, view).removeAttribute("aria-busy");
  showWhatIsOutOfDate();
  if (!isSame) closeToast();
  shownPage = page;
  document.title = `${title} · tinyrec`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === link(page) ? "page" : null;
  if (isSame) moveFocusWithin(view, focusedId);
  else if (!isFirst) focusHeading();
}

async function goToFirstPage() {
  const { built } = await orElse(get("admin/v1/setup"), {});
  if (!here().page) history.replaceState(null, "", link(built ? "slots" : "setup"));
}

/** A view marks what was asked for with `data-focus`. */
function moveFocusWithin(view, focusedId) {
  if (showTurnedPage(view)) return;
  const wanted = view.querySelector("[data-focus]");
  const next = wanted ?? (focusedId && document.getElementById(focusedId));
  if (next) focus(next);
  else focusHeading();
  if (wanted) reveal(wanted);
}

async function signOut() {
  await send("DELETE", "console/session").catch(() => {
    throw new Error("You are still signed in, since the server does not answer. Try again when it is back.");
  });
  location.reload();
}

const tabsOf = (pages) => Object.entries(pages).map(([page, [title]]) => h("a", { href: link(page) }, title));
const groups = Object.entries(GROUPS).map(([name, pages]) =>
  h("div", { role: "group", "aria-label": name }, h("small", { "aria-hidden": "true" }, name), tabsOf(pages)),
);
const nav = fill(document.querySelector("nav"), groups);
menu.addEventListener("click", () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true")));
document.querySelector("#skip").addEventListener("click", focusHeading);
addEventListener("hashchange", show);
show();

if ((await orElse(get("console/session"), { signed_in: true })).signed_in) nav.append(action("Sign out", signOut));
