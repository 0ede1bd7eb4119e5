// The slots: their options, their rules, and how to put one on a page.

import { get, orElse, path, send } from "./api.js";
import { count, h } from "./dom.js";
import { examples } from "./examples.js";
import { check, choice, field, form, numberField, PERIODS, showIf, STRATEGY_CHOICES, uses } from "./forms.js";
import { go, link, refresh } from "./place.js";
import { inWords } from "./rule-changes.js";
import { action, confirmed, empty, later, toast } from "./states.js";

const NEW = { strategy: "degree", limit: 10, min_degree: 1, period: "day", fill: false, details: true };
const MOST_RULES = 1000;

export function slots({ edit }) {
  const page = later(async () => {
    const [{ slots }, found, { items }] = await Promise.all([
      get("admin/v1/slots"),
      get("admin/v1/rules", { limit: MOST_RULES, in_slots: true }),
      orElse(examples(), { items: [] }),
    ]);
    const edited = slots.find(({ name }) => name === edit);
    const advice = "Make one above, such as also-viewed for a product page, or from a terminal:";
    return [
      h("section.card", h("h2", edited ? `Change ${edit}` : "Make a slot"), slotForm(edited, slots)),
      slots.length
        ? slots.map((slot) => card(slot, found, items[0] ?? {}))
        : empty("No slots yet", advice, "tinyrec slots set also-viewed --limit 6 --fill"),
    ];
  });
  return [h("p.lead", "A slot is a place on your site. The page names it, and you choose here what it shows."), page];
}

function slotForm(edited, slots) {
  const slot = edited ?? NEW;
  async function save({ name, strategy, limit, min_degree = slot.min_degree, period = slot.period, ...given }) {
    if (!edited && slots.some((other) => other.name === name)) throw new Error(`There is a slot named "${name}" already.`);
    const numbers = { limit: Number(limit), min_degree: Number(min_degree) };
    const switches = { fill: !!given.fill, details: !!given.details, off: !!given.off, repeats: !!given.repeats };
    const criteria = { filter: given.filter.trim(), boost: several(given.boost), cap: several(given.cap) };
    await send("PUT", path`admin/v1/slots/${name}`, { strategy, period, ...numbers, ...switches, ...criteria });
    toast(`Saved the slot ${name}.`);
    go("slots");
  }
  const isEdit = Boolean(edited);
  const fields = form(
    "Save the slot",
    save,
    field("Name", "name", slot.name, { required: true, readonly: isEdit, placeholder: "also-viewed" }),
    choice("Strategy", "strategy", slot.strategy, STRATEGY_CHOICES, { "data-focus": isEdit }),
    numberField("Limit", "limit", slot.limit, 50),
    numberField("Min. degree", "min_degree", slot.min_degree),
    choice("Best sellers of", "period", slot.period, PERIODS),
    field("Filter", "filter", slot.filter, { placeholder: "price < 5" }),
    field("Boosts", "boost", slot.boost?.join("; "), { placeholder: "1.5:brand = 'Acme'; …" }),
    field("Caps", "cap", slot.cap?.join("; "), { placeholder: "2:brand; …" }),
    check("Fill", "fill", slot.fill),
    check("Repeats", "repeats", slot.repeats),
    check("Details", "details", slot.details),
    check("Off", "off", slot.off),
  );
  function showWhatMatters() {
    const { strategy, min_degree, period, repeats } = fields.elements;
    showIf(min_degree, uses(strategy.value, "min_degree"));
    showIf(period, uses(strategy.value, "period"));
    showIf(repeats, uses(strategy.value, "repeats"));
  }
  fields.addEventListener("change", showWhatMatters);
  showWhatMatters();
  return fields;
}

/** A semicolon parts them, unless it is in quotes. */
function several(text) {
  return (text.match(/(?:'[^']*'|"[^"]*"|[^;])+/g) ?? []).map((one) => one.trim()).filter(Boolean);
}

function card(slot, { rules, lists }, { shopid, itemid }) {
  const { name, strategy } = slot;
  const isOwn = (rule) => rule.slot === name;
  const own = [...rules.filter(isOwn).map(inWords), ...lists.filter(isOwn).map((list) => `Hide the list ${list.name}`)];
  const options = [
    slot.off && "off",
    strategy,
    count(slot.limit, "item"),
    uses(strategy, "min_degree") && slot.min_degree > 1 && `degree ${slot.min_degree} or more`,
    uses(strategy, "period") && `last ${Object.fromEntries(PERIODS)[slot.period]}`,
    slot.filter && `filter ${slot.filter}`,
    ...slot.boost.map((boost) => `boost ${boost}`),
    ...slot.cap.map((cap) => `cap ${cap}`),
    uses(strategy, "repeats") && slot.repeats && "with repeats",
    slot.fill && "filled",
    slot.details && "with details",
  ];
  const needsItem = uses(strategy, "itemid");
  const snippet =
    `<div data-tinyrec-slot="${name}"${needsItem ? ' data-shopid="SHOP" data-itemid="ITEM"' : ""}></div>\n` +
    `<script defer src="${new URL("slot.js", location)}"></script>`;
  return h(
    "section.card.slot",
    { "aria-label": name },
    h(
      "h2",
      name,
      options.map((text) => text && h("span.tag", text)),
    ),
    h(
      "div.buttons",
      h("a.button", { href: link("try", { slot: name, ...(needsItem && { shopid, itemid }) }) }, "Try it"),
      h("a.button", { href: link("slots", { edit: name }) }, "Change"),
      h("a.button", { href: link("rules", { slot: name }) }, "Add a rule"),
      action("Remove", () => remove(name)),
    ),
    own.length
      ? h(
          "ul",
          own.map((words) => h("li", words)),
        )
      : h("p.quiet", "It has no rules of its own."),
    h(
      "details",
      h("summary", "Put it on a page"),
      h("pre", snippet),
      needsItem && h("p.quiet", "On a page with no product, leave out data-shopid and data-itemid."),
      uses(strategy, "cart") && h("p.quiet", "To give it the cart, add ", h("code", `data-cart='["SHOP:ITEM"]'`), "."),
      h("p.quiet", "To put your own grid in order instead, give that ", h("code", `data-tinyrec-rank="${name}"`), "."),
      h("p.quiet", "To count its clicks, load ", h("code", "tracker.js"), " from the same server first."),
      h("p.quiet", "The server must allow that site: ", h("code", "tinyrec serve --allow-origin https://shop.example")),
      h("p.quiet", "If it has API keys, give the script one as ", h("code", 'data-key="KEY"'), "."),
    ),
  );
}

async function remove(name) {
  const detail = "Its rules go with it, and pages that still ask for it show nothing.";
  if (!(await confirmed(`Remove the slot ${name}?`, detail, "Remove"))) return;
  await send("DELETE", path`admin/v1/slots/${name}`);
  toast(`Removed the slot ${name}.`);
  refresh();
}
