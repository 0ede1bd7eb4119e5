// The lists that a product's page or a customer gets: each slot's, and then the other strategies'.

import { get } from "./api.js";
import { h } from "./dom.js";
import { tiles } from "./items.js";
import { strategyTitle } from "./labels.js";
import { link } from "./place.js";
import { polled, toSetUp } from "./states.js";
import { trace, whoAndWhat } from "./traces.js";

const REFRESH_MS = 15_000;
const MOST_SLOTS = 6;
const SHOWN = 6;

/** `viewer` has an `item` or a `person`, as a picker gives them. Slots count if they have one of the `strategies`. */
export function listsFor(viewer, strategies) {
  async function load() {
    const slots = (await get("admin/v1/slots")).slots
      .filter(({ strategy }) => strategies.includes(strategy))
      .slice(0, MOST_SLOTS);
    const others = strategies.filter((name) => !slots.some(({ strategy, off }) => strategy === name && !off));
    const asked = [
      ...slots.map(({ name, strategy }) => ({ slot: name, strategy })),
      ...others.map((strategy) => ({ strategy })),
    ];
    return (await Promise.all(asked.map(listOf))).filter(Boolean);
  }

  async function listOf({ slot, strategy }) {
    const reply = await trace({ ...whoAndWhat(viewer), ...(slot ? { slot } : { strategy, limit: SHOWN }) }).catch(
      (error) => {
        if (error.mayPass) throw error;
        return slot && { items: [], notes: [error.message] };
      },
    );
    return reply && (slot || reply.items.length > 0) && { slot, strategy, items: reply.items, notes: reply.notes };
  }

  function draw({ slot, strategy, items, notes }) {
    const title = slot ? `The slot ${slot}` : strategyTitle(strategy);
    const more = slot
      ? h("a", { href: link("slots", { edit: slot, ...viewer }) }, "Preview and change")
      : h("a", { href: link("try", { strategy, ...viewer, limit: 50 }) }, "See all");
    return h(
      "section.card.shelf",
      { "aria-label": title },
      h("h2", title, h("small", slot ? strategyTitle(strategy) : "in no slot"), h("small.more", more)),
      items.length
        ? tiles(items, ({ reason }) => h("p.reason", reason))
        : h("p.quiet", `It is empty. ${notes.join(" ")}`),
    );
  }

  const none = () => toSetUp("No lists yet", "Lists come from a build of your orders and tracked visits.");
  return polled(load, (lists) => (lists.length ? lists.map(draw) : none()), REFRESH_MS);
}
