// The slots: what each one shows, its rules, and how to put it on a page.

import { action, confirmed, toast } from "./actions.js";
import { get, orElse, path, send } from "./api.js";
import { count, h, number } from "./dom.js";
import { picture, titleOf } from "./items.js";
import { goesByProduct, periodTitle, strategyTitle, uses } from "./labels.js";
import { exampleProduct } from "./pickers.js";
import { link } from "./place.js";
import { described } from "./rule-table.js";
import { slotEditor } from "./slot-editor.js";
import { slotSnippet } from "./snippets.js";
import { empty, later, polled } from "./states.js";
import { trace, whoAndWhat } from "./traces.js";

const MOST_RULES = 1000;
const RULES_SHOWN = 5;
const SLOTS_WITH_PICTURES = 12;
const PICTURES = 12;
const REFRESH_MS = 5000;

export function slots(parameters) {
  return later(async () => {
    const [site, example] = await Promise.all([get("admin/v1/setup"), exampleProduct()]);
    if (parameters.edit || parameters.new) return slotEditor({ ...parameters, example }, site);
    const none = empty("No slots yet", "Make one for each place that should show products, such as a product's page.");
    return [
      h("p.lead", "A slot is a place on your site. The page names it, and you choose here what it shows."),
      h("div.buttons", h("a.button.primary", { href: link("slots", { new: "slot" }) }, "Make a slot")),
      polled(
        () => load(example),
        (all) => (all.length ? all.map((one) => card(one, site)) : none),
        REFRESH_MS,
      ),
    ];
  });
}

async function load(example) {
  const [{ slots }, { rules, lists }, { experiments }] = await Promise.all([
    get("admin/v1/slots"),
    get("admin/v1/rules", { limit: MOST_RULES, in_slots: true }),
    get("admin/v1/experiments"),
  ]);
  const withRules = async (slot, n) => {
    const isOwn = (one) => one.slot === slot.name;
    const own = rules.filter(isOwn);
    const words = [
      ...(await described(own.slice(0, RULES_SHOWN))).map(({ words }) => words),
      ...(own.length > RULES_SHOWN ? [`${number(own.length - RULES_SHOWN)} more, which Rules lists`] : []),
      ...lists.filter(isOwn).map(({ name }) => `Hide the list ${name}`),
    ];
    const shown = n < SLOTS_WITH_PICTURES && (await sampleOf(slot, example));
    return { slot, words, shown, experiment: experiments.find((one) => isOwn(one) && !one.stopped_at)?.name };
  };
  return Promise.all(slots.map(withRules));
}

/** What a stranger sees, beside the example product if the strategy goes by one. */
async function sampleOf({ name, strategy }, example) {
  const item = goesByProduct(strategy) && example;
  const { items } = await orElse(trace({ slot: name, ...whoAndWhat({ item }) }), { items: [] });
  return items.slice(0, PICTURES);
}

function card({ slot, words, shown, experiment }, site) {
  const { name, strategy } = slot;
  const options = [
    strategyTitle(strategy),
    count(slot.limit, "product"),
    uses(strategy, "min_degree") && slot.min_degree > 1 && `clicked by ${slot.min_degree} or more`,
    uses(strategy, "period") && `last ${periodTitle(slot.period)}`,
    slot.filter && `filter ${slot.filter}`,
    ...slot.boost.map((boost) => `boost ${boost}`),
    ...slot.cap.map((cap) => `cap ${cap}`),
    uses(strategy, "repeats") && slot.repeats && "with repeats",
    slot.fill && "topped up",
    !slot.details && "ids only",
  ];
  return h(
    "section.card.slot",
    { "aria-label": name },
    h(
      "h2",
      name,
      slot.off && h("span.tag.bad", "off"),
      options.map((text) => text && h("span.tag", text)),
      experiment && h("a.tag.good", { href: link("experiments", { name: experiment }) }, `testing ${experiment}`),
    ),
    h(
      "div.buttons",
      h("a.button", { href: link("slots", { edit: name }) }, "Preview and change"),
      h("a.button", { href: link("rules", { slot: name }) }, "Add a rule"),
      action("Remove", () => remove(name), { "aria-label": `Remove the slot ${name}` }),
    ),
    shown.length > 0 && h("ol.thumbnails", { "aria-label": "An example" }, shown.map(thumbnail)),
    words.length > 0 &&
      h(
        "ul",
        words.map((text) => h("li", text)),
      ),
    h("details", { id: `snippet-${name}` }, h("summary", "Put it on a page"), slotSnippet(slot, site)),
  );
}

function thumbnail(item) {
  return item.picture ? h("li", { title: titleOf(item) }, picture(item)) : h("li.tag", titleOf(item));
}

async function remove(name) {
  const detail = "Its pins, rules and hidden lists go with it, and pages that still ask for it show nothing.";
  if (!(await confirmed(`Remove the slot ${name}?`, detail, "Remove"))) return;
  await send("DELETE", path`admin/v1/slots/${name}`);
  toast(`Removed the slot ${name}.`);
}
