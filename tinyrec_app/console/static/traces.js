// Asking why a list is as it is, and the answers in words.

import { asSentence, get, ifBuilt, query, send } from "./api.js";
import { h } from "./dom.js";
import { itemIn, NO_SHOP, spelled, titleOf, withDetails } from "./items.js";
import { SOURCES } from "./strategies.js";

const VISITOR = "visitor:";
const NEW_SLOT = "-";

/** For each cause, a tag and the end of a sentence. */
const CAUSES = {
  hidden: ["hidden", "a rule hides it"],
  exclude: ["excluded", "the page excludes it"],
  requested: ["on the page", "it is the product on the page"],
  clicked: ["already seen", "a rule drops what this person has seen"],
  taken: ["in another slot", "another slot shows it"],
  min_degree: ["too few people", "too few people clicked both"],
  category: ["other category", "a rule keeps to another category"],
  cap: ["over a cap", "a cap is reached"],
  cart: ["in the cart", "it is in the cart"],
  unavailable: ["cannot be bought", "it cannot be bought"],
  not_in_catalog: ["not in the catalog", "the catalog lacks it"],
  filter: ["filtered out", "it does not pass the filter"],
  variant: ["another variant", "another variant of it is listed, or is on the page"],
  no_room: ["no room", "the list has no free place from its position on"],
};

/** A reply's notes name a request's parameters, which these pages call otherwise. */
const PAGE_WORDS = [
  [/^fill added/, "topping up added"],
  [/^min_degree=(\d+)/, "“Clicked by at least $1”"],
  [/: give \w+.*/, ": choose a customer or a product."],
  [/, and there is no recent/, ""],
];

export function leftOutTag(cause) {
  return cause && h("span.tag.bad", CAUSES[cause][0]);
}

export function because(cause) {
  return CAUSES[cause][1];
}

export function sourceTag(source, text = SOURCES[source]?.title ?? "Pinned") {
  return h(`span.tag.from-${source}`, text);
}

/** A request's parameters, from the values of a product's picker and a customer's. */
export function whoAndWhat({ item, person }) {
  const who = person?.startsWith(VISITOR) ? { visitorid: person.slice(VISITOR.length) } : { userid: person };
  return { ...(item && itemIn(item)), ...who };
}

/** With `settings`, it is of the slot as those would make it. The notes name the product by its title. */
export async function trace(parameters, settings) {
  const asked = settings
    ? send("POST", `admin/v1/trace${query({ ...parameters, slot: parameters.slot || NEW_SLOT })}`, settings)
    : get("admin/v1/trace", parameters);
  const { itemid, shopid } = parameters;
  const [reply, [item]] = await Promise.all([asked, withDetails(itemid ? [{ shopid, itemid }] : [])]);
  const byTitle = (note) => note.replace(spelled({ itemid, shopid: shopid || NO_SHOP }), () => `“${titleOf(item)}”`);
  const { experiment, variant } = reply.tracking ?? {};
  const notes = [
    reply.degraded.includes("rules") && "The rules cannot be read.",
    reply.degraded.includes("catalog") && "The catalog cannot be read.",
    variant && `In the experiment ${experiment}, this person gets the variant ${variant}.`,
    ...reply.notes.map((note) => asSentence(item ? byTitle(inPageWords(note)) : inPageWords(note))),
  ];
  // Without the request's id, two traces are equal if their lists are.
  return { ...reply, tracking: undefined, notes: notes.filter(Boolean) };
}

function inPageWords(note) {
  return PAGE_WORDS.reduce((text, [pattern, words]) => text.replace(pattern, words), note);
}

export function notice({ notes, degraded }) {
  return notes.length > 0 && h(degraded.length ? "p.notice.bad" : "p.notice", notes.join(" "));
}

/** What keeps a product out of a slot whatever its strategy, if anything does. Only such causes beat a pin. */
export async function banOn({ shopid, itemid }, parameters, options) {
  const pins = [{ kind: "pin", shopid: shopid || NO_SHOP, itemid }];
  const under = (strategy) =>
    ifBuilt(trace(parameters, { options: { ...options, strategy, fill: true, off: false }, pins }));
  const reply = (await under("new")) ?? (await under("degree"));
  return reply?.pins.find(({ pin }) => pin.itemid === itemid && pin.shopid === pins[0].shopid).left_out;
}

/** A sentence for each pin that is not where it should be, or will not look right. */
export function pinWarnings({ pins, items }) {
  const isFirstOfItsProduct = ({ item }, n) => pins.findIndex((other) => spelled(other.item) === spelled(item)) === n;
  const warning = ({ item, pin, position, left_out }) => {
    const subject = `The pin of “${titleOf(item)}”`;
    if (left_out) return `${subject} is not shown: ${because(left_out)}.`;
    if (!position) return null;
    if (!item.title && items.some(({ title }) => title))
      return `${subject} will be a blank tile: the catalog has no title for it.`;
    const cause = position > pin.position ? "another pin has that place" : "the list is too short";
    return position !== pin.position && `${subject} is at position ${position}, and not ${pin.position}: ${cause}.`;
  };
  return pins.filter(isFirstOfItsProduct).map(warning).filter(Boolean);
}
