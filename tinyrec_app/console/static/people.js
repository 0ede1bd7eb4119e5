// A customer: what they have done, the lists that they get, and exporting or erasing what is held about them.

import { action, confirmed, toast } from "./actions.js";
import { get, path, send } from "./api.js";
import { figures } from "./charts.js";
import { count, h, money, number, time } from "./dom.js";
import { saveFile } from "./downloads.js";
import { viewForm } from "./forms.js";
import { listsFor } from "./item-lists.js";
import { named, withDetails } from "./items.js";
import { personPicker } from "./pickers.js";
import { go, link } from "./place.js";
import { empty, toSetUp } from "./states.js";
import { table } from "./tables.js";

const STRATEGIES = ["for_you", "buy_again", "recently_viewed", "session"];
const KINDS = { view: "Viewed", click: "Viewed", cart: "Put in the cart", purchase: "Bought" };
const FIRST_CHOICES = 30;
const ROWS_SHOWN = 8;
const MOST_ROWS = 200;
// Both search all the raw events.
const SLOW = { seconds: 600 };

const routeOf = (id) => path`api/v1/people/${id}`;

export function people({ person }) {
  const picker = personPicker("Customer", "person", person, {
    takesUnknown: true,
    placeholder: "Their id, or visitor:ID for a browser",
  });
  return [
    h("p.lead", "See what shapes a customer's lists, and answer a request for their data or for its erasure."),
    viewForm("people", picker, ({ person }) => (person ? customer(person) : firstChoices())),
  ];
}

async function firstChoices() {
  const found = (await get("admin/v1/find/people", { limit: FIRST_CHOICES })).people;
  if (!found.length)
    return toSetUp("No customers yet", "They come from orders that name their buyer, and from sign-ins on your site.");
  const links = found.map(({ userid }) => h("a.button", { href: link("people", { person: userid }) }, userid));
  return [h("h2", "Or start from one of these"), h("div.buttons.people", links)];
}

async function customer(id) {
  const [held, readAt] = [await get(routeOf(id), {}, SLOW), new Date()];
  const { history, orders, events, visitors, experiments, forgotten_at } = held;
  const erased =
    forgotten_at && h("p.notice", `This person was erased on ${time(forgotten_at)}. Nothing from before then is used.`);
  const parts = [
    history,
    orders,
    events,
    visitors,
    experiments,
    Object.keys(held.most_clicked),
    Object.keys(held.purchases),
  ];
  if (!parts.some((part) => part.length)) {
    return [
      erased,
      empty(`Nothing is held about “${id}”`, "Check the id, with its capitals. A browser's id starts with visitor:"),
    ];
  }
  const [actions, lines] = await Promise.all([history, orders].map((rows) => withItems(rows.slice(0, MOST_ROWS))));
  const actionCells = ({ item, kind, time: at }) => [
    named(item),
    h("span.names", KINDS[kind] ?? kind, at && h("small", time(at))),
  ];
  const lineCells = ({ item, order, quantity, price, cancelled, time: at }) => [
    named(item),
    h("span.names", order, h("small", time(at))),
    [
      number(quantity),
      price !== null && ` × ${money(Number(price))}`,
      cancelled && [" ", h("span.tag.bad", "cancelled")],
    ],
  ];
  const ordersPlaced = new Set(
    orders.filter(({ cancelled, quantity }) => !cancelled && quantity > 0).map(({ order, time }) => order || time),
  );
  return [
    erased,
    h(
      "section.card.slot",
      { "aria-label": "Customer" },
      h("h2", { "data-focus": true }, id, h("small", `as of ${readAt.toLocaleTimeString()}`)),
      h(
        "div.buttons",
        h("button", { type: "button", onclick: () => go("people", { person: id }) }, "Read again"),
        action("Export their data", () => exportData(id)),
        action("Erase this person", () => erase(id), { class: "danger" }),
      ),
      figures({
        Orders: ordersPlaced.size,
        "Order lines": orders.length,
        "Tracked events": events.length,
        Browsers: visitors.length,
      }),
      experiments.length > 0 &&
        h(
          "p.tags",
          experiments.map(({ experiment, variant }) => h("span.tag", `${experiment}: ${variant}`)),
        ),
    ),
    h(
      "div.halves.cards",
      rowsCard(
        "History",
        "what shapes their lists",
        ["Product", "What they did"],
        actions.map(actionCells),
        history.length,
      ),
      rowsCard("Orders", "newest first", ["Product", "Order", "Units"], lines.map(lineCells), orders.length),
    ),
    listsFor({ person: id }, STRATEGIES),
  ];
}

async function withItems(rows) {
  const items = await withDetails(rows.map(({ shopid, itemid }) => ({ shopid, itemid })));
  return rows.map((row, n) => ({ ...row, item: items[n] }));
}

function rowsCard(title, subtitle, headings, rows, total) {
  const rest = rows.slice(ROWS_SHOWN);
  const beyond = total > rows.length && h("p.quiet", `The export has all ${number(total)}.`);
  return h(
    "section.card",
    { "aria-label": title },
    h("h2", title, h("small", subtitle)),
    rows.length ? table(headings, rows.slice(0, ROWS_SHOWN)) : h("p.quiet", "Nothing."),
    rest.length > 0 && h("details", h("summary", `${number(total - ROWS_SHOWN)} more`), table(headings, rest), beyond),
  );
}

async function exportData(id) {
  saveFile(`tinyrec-person-${id}.json`, JSON.stringify(await get(routeOf(id), {}, SLOW), null, 2), "application/json");
}

async function erase(id) {
  const detail = [
    h(
      "p",
      "Their history, events and sign-ins go for good, and their orders lose the buyer. Sales figures stay. This cannot be undone.",
    ),
    h("p.quiet", "It cannot reach your own files, backups, or other ids of theirs."),
  ];
  if (!(await confirmed(`Erase ${id}?`, detail, "Erase"))) return;
  const gone = await send("DELETE", routeOf(id), undefined, SLOW);
  toast(
    `Erased ${id}: ${count(gone.events + gone.set_aside, "event")}, and the buyer of ${count(gone.order_lines, "order line")}.`,
  );
  go("people", { person: id });
}
