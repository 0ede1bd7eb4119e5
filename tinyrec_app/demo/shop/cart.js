// The visitor's cart, which their browser keeps, and the order that it becomes.

import { address, nameOf } from "./products.js";

const KEY = "tinyrec-demo-cart";
const TIMEOUT_MS = 8000;

/** `order` is one that was sent and may have arrived. It stays as it is until it is confirmed. */
export function readCart() {
  return JSON.parse(localStorage.getItem(KEY)) ?? { lines: [] };
}

function save(changes) {
  localStorage.setItem(KEY, JSON.stringify({ ...readCart(), ...changes }));
}

/** A negative quantity takes some out. */
export function addToCart({ shopid, itemid }, quantity) {
  const { lines } = readCart();
  const line = lines.find((other) => nameOf(other) === nameOf({ shopid, itemid }));
  if (line) line.quantity += quantity;
  else lines.push({ shopid, itemid, quantity });
  save({ lines: lines.filter((other) => other.quantity > 0) });
}

function newOrder(lines) {
  return {
    order_id: `demo-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`,
    visitorid: window.tinyrec?.visitorid,
    platform: "web",
    items: lines.map(({ shopid, itemid, quantity, price }) => ({
      shopid: shopid || undefined,
      itemid,
      quantity,
      amount: Number((quantity * price).toFixed(6)),
    })),
  };
}

/**
 * Orders and pays for the lines, or throws an error that says why not. A retry sends the very same
 * events, which tinyrec counts once.
 *
 * A real shop sends these from its server, with a key. Where one is needed, sign in to the console first.
 */
export async function placeOrder(lines) {
  const { order: earlier } = readCart();
  const order = earlier ?? newOrder(lines);
  save({ order });
  const body = JSON.stringify(["order", "payment"].map((type) => ({ id: order.order_id, type, ...order })));
  const request = { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(address("api/v1/events"), request).catch(() => null);
  if (!response || response.status >= 500) throw new Error("Your order is not confirmed. It is safe to try again.");
  if (response.status !== 202) {
    if (!earlier) save({ order: undefined });
    const reply = await response.json().catch(() => null);
    throw new Error(`Your order was refused: ${reply?.error?.message ?? `HTTP ${response.status}`}`);
  }
  for (const item of order.items) addToCart(item, -item.quantity);
  save({ order: undefined });
}
