// The checklist from an empty server to live lists. It ticks itself, and is later the place to upload again.

import { action, toast } from "./actions.js";
import { get, send } from "./api.js";
import { buildStatus } from "./builds.js";
import { count, h, time } from "./dom.js";
import { named, shownId, withDetails } from "./items.js";
import { strategyTitle } from "./labels.js";
import { link } from "./place.js";
import { allowedSites, refusedSites, serverKey, siteForm } from "./sites.js";
import { copyable, placeholders, slotSnippet } from "./snippets.js";
import { polled } from "./states.js";
import { loadsTable, uploadForm } from "./uploads.js";

const SAME_MOMENT_MS = 100;
const TITLES = {
  products: "Upload your products",
  orders: "Upload your orders",
  site: "Allow your shop's site",
  slots: "Make slots",
  snippets: "Copy the snippets",
  event: "See the first event arrive",
  build: "Build the lists",
};
const EVENTS = {
  view: "A page was viewed",
  impression: "A list was seen",
  click: "A listed product was clicked",
  cart: "A product was put in a cart",
  order: "An order was placed",
  payment: "An order was paid",
  login: "A customer signed in",
  assignment: "A visitor joined an experiment",
};

export function setup() {
  const load = sharedLoad();
  /** A box that is drawn again only when the part of the reply that `pick` takes has changed. */
  const part = (pick, draw) => polled(() => load().then(pick), draw);
  const step = (name, summarize, ...body) =>
    h(
      "section.card.step",
      { id: `step-${name}`, "aria-label": TITLES[name] },
      part(
        (found) => [found.steps[name], summarize(found)],
        ([isDone, summary]) => h("h2", mark(name, isDone), TITLES[name], summary && h("small", summary)),
      ),
      h("div.step-body", body),
    );
  const counted = (what, noun) => (found) => found.data[what] > 0 && count(found.data[what], noun);

  return [
    h(
      "p.lead",
      "From an empty server to lists on your shop's pages. Each step ticks itself. Come back here to upload again.",
    ),
    part(({ steps }) => steps, overview),
    step(
      "products",
      counted("products", "product"),
      h("p", "Lists show your products' titles, pictures and prices, and leave out what is sold out."),
      uploadForm("products"),
    ),
    step(
      "orders",
      counted("sales", "order line"),
      h("p", "Past orders tell what sells, what goes together, and what each customer likes."),
      part(({ data }) => data.sales > 0 && !data.has_orders, salesWithoutOrders),
      uploadForm("orders"),
      loadsTable(),
      h("h3", "New orders"),
      h(
        "p",
        "Results and experiments count only the orders that reach this server. Upload a new export here from time " +
          "to time, or have your shop's server send each order. An order that comes both ways counts once.",
      ),
      part(({ data }) => data.has_order_events, newOrders),
      part(({ has_shops, has_server_key }) => ({ has_shops, has_server_key }), orderRequest),
    ),
    step(
      "site",
      ({ allowed }) => allowed.length > 0 && `${count(allowed.length, "site")} allowed`,
      h(
        "p",
        "Only a site that you allow can show lists and send events. If your shop opens both with and without “www.”, allow both.",
      ),
      part(
        ({ allowed, first_site_ends, has_server_key }) => ({ allowed, first_site_ends, has_server_key }),
        allowedSites,
      ),
      siteForm(),
      part(({ refused }) => refused, refusedSites),
      part(
        ({ has_server_key }) => has_server_key,
        (hasKey) => hasKey && serverKey(),
      ),
    ),
    step(
      "slots",
      ({ data }) => data.slots.length > 0 && count(data.slots.length, "slot"),
      h(
        "p",
        "A slot is a place on your pages that shows a list. You can change what it shows at any time, without touching your pages.",
      ),
      part(({ data, missing_starter_slots }) => [data.slots, missing_starter_slots], slots),
    ),
    step("snippets", ({ steps }) => !steps.snippets && "ticked by the first event", part(snippetFacts, snippets)),
    step("event", counted("events", "event"), part(eventFacts, latestEvent)),
    step(
      "build",
      () => "",
      h("p", "A build turns orders and visits into lists. You can build as soon as the orders are in."),
      buildStatus(),
    ),
  ];
}

/** The page's boxes all ask at one moment, and one request answers them. */
function sharedLoad() {
  let reply, askedAt;
  return () => {
    if (!reply || performance.now() - askedAt > SAME_MOMENT_MS) {
      const own = get("admin/v1/setup").finally(() => reply === own && (reply = null));
      [reply, askedAt] = [own, performance.now()];
    }
    return reply;
  };
}

function mark(name, isDone) {
  const sign = isDone ? "✓" : Object.keys(TITLES).indexOf(name) + 1;
  return h(`span.mark${isDone ? ".done" : ""}`, { role: "img", "aria-label": isDone ? "Done" : "To do" }, sign);
}

function overview(steps) {
  const names = Object.keys(TITLES);
  const left = names.filter((name) => !steps[name]).length;
  const jump = (name) => () => document.getElementById(`step-${name}`).scrollIntoView();
  const stop = (name) =>
    h("li", h("button", { type: "button", onclick: jump(name) }, mark(name, steps[name]), TITLES[name]));
  return h(
    "section.card",
    { "aria-label": "Progress" },
    h("h2", left ? `${names.length - left} of ${names.length} steps are done` : "Your shop is set up"),
    h("ol.steps", names.map(stop)),
  );
}

function salesWithoutOrders(isSo) {
  const text =
    "These sales have no order numbers or customers. They give best sellers, but cannot tell what goes together.";
  return isSo && h("p.notice", text);
}

function newOrders(haveCome) {
  return haveCome
    ? h("p.notice.good", "New orders have arrived.")
    : h("p.notice", "No new order has arrived yet, so Results and experiments show none.");
}

function orderRequest({ has_shops, has_server_key }) {
  const item = `{${has_shops ? '"shopid": "SHOP_ID", ' : ""}"itemid": "PRODUCT_ID", "quantity": 1, "amount": "AMOUNT"}`;
  const event = (type) =>
    ` {"type": "${type}", "id": "ORDER_ID", "order_id": "ORDER_ID",\n` +
    `  "userid": "CUSTOMER_ID", "visitorid": "VISITOR_ID",\n  "items": [${item}]}`;
  const key = has_server_key ? " -H 'X-API-Key: SERVER_KEY'" : "";
  const request = `curl ${new URL("api/v1/events", location)}${key} -d '[\n${event("order")},\n${event("payment")}\n]'`;
  return h(
    "details",
    h("summary", "To have your shop's server send them"),
    h("p", "Give this example to whoever looks after your shop. It is one request for each paid order."),
    copyable(request, "the request for an order"),
    placeholders([
      has_server_key && ["SERVER_KEY", "The server key, which step 3 shows. Keep it off your pages."],
      ["ORDER_ID", "The order's number, as your exports have it."],
      ["CUSTOMER_ID", "The customer as your orders name them, or nothing for a guest."],
      ["VISITOR_ID", "What tinyrec.visitorid was on the shopper's page. A guest's order needs it."],
      has_shops && ["SHOP_ID", "The id of the product's shop."],
      ["PRODUCT_ID", "The product's id or SKU. Give one such item for each line of the order."],
      ["AMOUNT", "The line's total, such as 39.80."],
    ]),
  );
}

function slots([names, missing]) {
  async function make() {
    const { made } = await send("POST", "admin/v1/starter-slots");
    toast(made.length ? `Made ${made.join(", ")}.` : "They are all there already.");
  }
  return [
    names.length > 0 &&
      h(
        "p",
        "You have ",
        new Intl.ListFormat("en").format(names),
        ". ",
        h("a", { href: link("slots") }, "Change them on Slots"),
        ".",
      ),
    missing.length > 0 &&
      h(
        "div.buttons",
        action("Make the starter slots", make, { class: names.length ? false : "primary" }),
        h("span.quiet", `Adds ${new Intl.ListFormat("en").format(missing)}.`),
      ),
  ];
}

async function snippetFacts({ has_shops, needs_key }) {
  const { slots } = await get("admin/v1/slots");
  return { has_shops, needs_key, slots: slots.map(({ name, strategy }) => ({ name, strategy })) };
}

function snippets({ slots, ...server }) {
  const isOfThisComputer = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
  const ofSlot = (slot) =>
    h("details", h("summary", `${slot.name}: ${strategyTitle(slot.strategy)}`), slotSnippet(slot, server));
  return [
    isOfThisComputer &&
      h(
        "p.notice",
        `Only this computer can reach ${location.host}. For real shoppers, put the server's public address in its place.`,
      ),
    h("h3", "The tracker"),
    h("p", "Put it in the head of every page, before any slot. It tells this server what shoppers view and click."),
    trackerSnippet(server),
    h("h3", "The slots"),
    slots.length ? slots.map(ofSlot) : h("p.quiet", "Each slot's snippet appears here once you have made it."),
  ];
}

function trackerSnippet({ has_shops }) {
  const tag = (...attributes) =>
    `<script defer src="${new URL("tracker.js", location)}" ${attributes.filter(Boolean).join(" ")}></script>`;
  const ofProduct = [has_shops && 'data-shopid="SHOP_ID"', 'data-itemid="PRODUCT_ID"'];
  return [
    copyable(tag(...ofProduct), "the tracker's snippet"),
    placeholders([
      [
        "PRODUCT_ID",
        "On a product's page, its id as Products shows it, and on other pages nothing. Your template fills it in, such as " +
          "{{ product.handle }} in a Shopify theme.",
      ],
      has_shops && ["SHOP_ID", "The id of that product's shop."],
    ]),
    h(
      "details",
      h("summary", "To recognise customers who have signed in"),
      copyable(
        tag(...ofProduct, 'data-userid="CUSTOMER_ID"', 'data-user-token="CUSTOMER_TOKEN"'),
        "the tracker's snippet for customers",
      ),
      placeholders([
        ["CUSTOMER_ID", "The customer as your orders name them, such as {{ customer.email }} in a Shopify theme."],
        [
          "CUSTOMER_TOKEN",
          "Proof of that id, which your shop works out from it and the server key (an HMAC-SHA256 in hex), such as " +
            "{{ customer.email | hmac_sha256: 'the key' }} in a Shopify theme.",
        ],
      ]),
    ),
  ];
}

async function eventFacts({ data, steps, refused }) {
  const event = data.latest_event;
  const [item] = event?.itemid ? await withDetails([{ shopid: event.shopid, itemid: event.itemid }]) : [];
  return {
    event,
    item,
    events: data.events,
    isTracking: data.is_tracking,
    hasSite: steps.site,
    isRefusing: refused.length > 0,
  };
}

function latestEvent({ event, item, events, isTracking, hasSite, isRefusing }) {
  if (!isTracking && !event) {
    return [
      h("p.waiting", "Waiting. Open a page of your shop that has the tracker, and it shows here within seconds."),
      isRefusing &&
        h(
          "p.notice",
          "Some pages were refused. If your shop is under “Refused lately” in step 3, allow it and open the page again.",
        ),
      !isRefusing && !hasSite && h("p.quiet", "No page's event counts until you allow its site in step 3."),
    ];
  }
  if (!event) return h("p", "Events have arrived, but none lately.");
  const what = `${EVENTS[event.type] ?? event.type}${event.slot && ` in the slot ${event.slot}`}, on ${time(event.time)}.`;
  return [
    h(
      "p",
      h("strong", events === 1 ? "The first event: " : "The latest event: "),
      what,
      " ",
      h("a", { href: link("results") }, "See Results"),
    ),
    event.fault ? faultOf(event) : item && named(item),
  ];
}

function faultOf({ fault, shopid, itemid }) {
  const id = h("code", shownId({ shopid, itemid }));
  if (fault === "placeholder") {
    const cure = "Have your template put the real id in its place, as step 5 says, and open the page again.";
    return h("p.notice.bad", "That page sent ", id, ", so its snippet still has a placeholder. ", cure);
  }
  const cure = "Check that your pages send ids as Products shows them, or upload your products again.";
  return h("p.notice", "Its product, ", id, ", is not in your catalog. ", cure);
}
