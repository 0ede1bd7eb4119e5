// What an element asks the server for, how it is asked, and the marks that a reply leaves for tracker.js.

const { src, nonce, dataset: settings } = document.currentScript;
const MOST_VALUES = 1000; // in one parameter
const HANG_UP_MS = 30_000; // a late reply is still of use to an experiment, but a connection must not be held for ever

/** The script tag's data-timeout, which is in seconds, or else the usual wait. */
const timeoutMs = (usualMs) => (settings.timeout > 0 ? settings.timeout * 1000 : usualMs);

/** `SHOP:ITEM`, as a request writes an item. */
const itemName = ({ shopid, itemid }) => `${(shopid || "0").replace(/[:\\]/g, "\\$&")}:${itemid}`;

function itemsIn(dataset, name) {
  if (!dataset[name]?.trim()) return undefined;
  let items;
  try {
    items = JSON.parse(dataset[name]);
  } catch {
    // It is refused below, in better words.
  }
  const isItem = (item) => typeof item === "string" || typeof item === "number";
  if (!Array.isArray(items) || !items.every(isItem)) throw new Error(`data-${name} must be a JSON array of items`);
  if (items.length > MOST_VALUES) throw new Error(`data-${name} may have ${MOST_VALUES} items`);
  return items.map(String).filter(Boolean);
}

/** Who is looking: the element's own customer, or else the tracker's. */
function personOf({ userid, userToken }) {
  const customer = window.tinyrec?.customer;
  const user = userid ? { userid, user_token: userToken } : customer?.user_token ? customer : {};
  return { visitorid: window.tinyrec?.visitorid ?? "", ...user };
}

/** The parameters that slots and grids share. */
function parametersOf(dataset) {
  const { shopid, itemid } = dataset;
  return { ...personOf(dataset), shopid, itemid, recent: itemsIn(dataset, "recent"), cart: itemsIn(dataset, "cart") };
}

const SHARED_ATTRIBUTES = ["data-shopid", "data-itemid", "data-recent", "data-cart", "data-userid", "data-user-token"];

/** A text that changes whenever the element must be asked for again. */
const questionOf = (element, attributes) =>
  JSON.stringify([personOf(element.dataset), attributes.map((name) => element.getAttribute(name))]);

/** The body goes as plain text, which spares a preflight. */
async function post(route, parameters, controller = new AbortController()) {
  setTimeout(() => controller.abort(), timeoutMs(0) + HANG_UP_MS);
  const response = await fetch(new URL(`api/v1/${route}`, src), {
    method: "POST",
    headers: settings.key ? { "X-API-Key": settings.key } : {},
    body: JSON.stringify(parameters, (_, value) => (value === "" ? undefined : value)),
    signal: controller.signal,
  });
  const reply = await response.json().catch(() => null);
  if (!response.ok || !reply) throw new Error(reply?.error?.message ?? `the answer was a ${response.status} with no list`);
  return reply;
}

function mark(list, { slot, strategy, experiment, variant, request_id } = {}, visitorid) {
  const marks = { tinyrecList: slot, strategy, experiment, variant, requestId: request_id, visitorid };
  for (const [name, value] of Object.entries(marks)) {
    if (typeof value === "string") list.dataset[name] = value;
    else delete list.dataset[name];
  }
}

/** Whether a list's marks hold for a later reply too. To renew them would count the list twice. */
function marksHold({ dataset }, { slot, strategy, experiment, variant }, visitorid) {
  const isSameVisitor = dataset.visitorid === visitorid || (dataset.visitorid === "" && !experiment);
  const marked = [dataset.tinyrecList, dataset.strategy, dataset.experiment, dataset.variant];
  return isSameVisitor && JSON.stringify(marked) === JSON.stringify([slot, strategy, experiment, variant]);
}
