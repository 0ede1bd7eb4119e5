// A client for tinyrec, for Node and browsers. It is one file, so that a page can load it as it is.
// `Client` does what a page may do. `ServerClient` adds what needs the server key, and refuses to run in a browser.

/** @import * as api from "./types.js" */

const LIST_MS = 3_000; // the default timeout of a call that a shopper waits for
const OTHER_MS = 30_000;
const FLUSH_MS = 5_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1; // a longer timer fires at once

const MOST_EVENTS = 10_000; // of a request
const PAGE_BYTES = 65_000; // a page's request may have 64 KiB, and so may all that a closing page has under way
const SERVER_BYTES = 2_000_000; // a server's may have 2 MiB
const BATCH_BYTES = 30_000;
const PARTING_REQUESTS = 20;
// As it ends a page's process, Firefox stops whichever listener or task is running. The next one then finishes the job.
const PARTING_TRIES = 3;
const IMPRESSION_ITEMS = 50; // an experiment sets a larger impression aside
// One event can cause these: by being malformed, an order that needs a key, or too large.
const STATUSES_OF_ONE_EVENT = [400, 401, 413];

/**
 * @typedef {object} CallOptions
 * @property {number} [timeout] The most milliseconds that the call may take, with all its retries.
 * @property {AbortSignal} [signal] Cancels the call, which then rejects with the signal's reason.
 */

/**
 * How `track` sends its events.
 * @typedef {object} Batching
 * @property {number} [size] A batch goes once it has this many events (500), or 30 kB.
 * @property {number} [interval] A smaller one goes once its first event has waited this many milliseconds (1,000).
 * @property {number} [timeout] A batch that has no answer after this many milliseconds (10,000) goes again.
 * @property {number} [queueBytes] The most JSON that may wait (10 MB). An event that does not fit is lost.
 * @property {(events: api.SentEvent[], error: TinyrecError) => unknown} [onLost] Is given all events that are given
 *   up, with their ids, so they can safely be sent again. By default, the console gets an error.
 */

/**
 * @typedef {object} Settings
 * @property {number} [timeout] The most milliseconds that a call may take, with all its retries. By default, it is
 *   3,000 for `recommend`, `page` and `rank`, and 30,000 for the rest.
 * @property {number} [retries] How often to try again after a temporary failure (2).
 * @property {Batching} [batching]
 */

/** @typedef {Pick<api.SentEvent, "visitorid" | "userid" | "user_token" | "platform">} Person */

/**
 * The server refused a call, or gave no answer to it. `code` is the server's own, such as `invalid_argument`, or:
 *
 * - `timeout`: the call's time ran out.
 * - `unreachable`: the connection failed, or the server does not allow this page's origin.
 * - `bad_reply`: the answer was not tinyrec's, as with a redirect or a proxy's error page.
 * - `queue_full` and `closed`: an event could not be queued, or its page or process ended.
 */
export class TinyrecError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {number | null} [status]
   */
  constructor(code, message, status = null, retryAfter = 0) {
    super(message);
    this.name = "TinyrecError";
    this.code = code;
    /** The HTTP status, or null if there was no answer. */
    this.status = status;
    /** The milliseconds for which the server asked to be left alone. */
    this.retryAfter = retryAfter;
  }

  /** Whether the same call may succeed in a moment. */
  get isTemporary() {
    if (this.status === null) return this.code === "timeout" || this.code === "unreachable";
    return (this.status === 408 || this.status === 429 || this.status >= 500) && this.code !== "not_built";
  }
}

/**
 * An item as `SHOP:ITEM`, for `recent`, `cart`, `exclude` and `rank`. Data without shops has only the shop "0".
 * @param {{itemid: string, shopid?: string}} item
 */
export function itemKey({ itemid, shopid = "0" }) {
  return `${idText(shopid, "shopid").replace(/[:\\]/g, "\\$&")}:${idText(itemid, "itemid")}`;
}

/** Asks for lists and sends events, as a page may. A call that fails rejects with a `TinyrecError`. */
export class Client {
  #events;

  /**
   * @param {string | URL} url Where tinyrec is, such as "http://127.0.0.1:8080".
   * @param {Settings & {apiKey?: string}} [settings] `apiKey` is no secret, and is never the server key.
   */
  constructor(url, { apiKey, timeout, retries = 2, batching = {}, ...unknown } = {}) {
    refuseUnknown(unknown);
    const transport = new Transport(url, apiKey, timeout, retries);
    transports.set(this, transport);
    this.#events = new EventQueue(transport, batching);
  }

  // #region a page's operations, written by scripts/clients

  /**
   * Items to show beside an item, to a user, or both. An unknown id gets an empty list.
   * @param {api.RecommendRequest} request
   * @param {CallOptions} [options]
   * @returns {Promise<api.Reply>}
   */
  async recommend(request, options) {
    const call = { method: "POST", path: "/api/v1/recommend", body: toJson(request), defaultTimeout: LIST_MS };
    return transportOf(this).call(call, options);
  }

  /**
   * The lists of several slots, with no item twice.
   * @param {api.PageRequest} request
   * @param {CallOptions} [options]
   * @returns {Promise<api.PageReply>}
   */
  async page(request, options) {
    const call = { method: "POST", path: "/api/v1/page", body: toJson(request), defaultTimeout: LIST_MS };
    return transportOf(this).call(call, options);
  }

  /**
   * The given items, each once, best first for this person.
   * @param {api.RankRequest} request
   * @param {CallOptions} [options]
   * @returns {Promise<api.Reply>}
   */
  async rank(request, options) {
    const call = { method: "POST", path: "/api/v1/rank", body: toJson(request), defaultTimeout: LIST_MS };
    return transportOf(this).call(call, options);
  }

  // #endregion

  /**
   * Send events now, and resolve once all are stored. If one is bad, none is stored.
   * @param {readonly api.SentEvent[]} events
   * @param {CallOptions} [options]
   * @returns {Promise<api.Accepted>}
   */
  async sendEvents(events, options) {
    return transportOf(this).call(eventsCall(events.map(stamped)), options);
  }

  /**
   * Queue an event for the next batch.
   * @param {api.SentEvent} event
   */
  track(event) {
    this.#events.add(event);
  }

  /**
   * Enter a person in the reply's experiment, if any. Call it even for an empty list.
   * @param {api.Reply} reply
   * @param {Person} person
   */
  trackAssignment(reply, person) {
    if (reply.tracking?.variant) this.#trackList("assignment", reply, [], person);
  }

  /**
   * Report that a person saw the reply's list, or its first 50 items.
   * @param {api.Reply} reply
   * @param {Person} person
   */
  trackImpression(reply, person) {
    if (reply.items.length) this.#trackList("impression", reply, reply.items.slice(0, IMPRESSION_ITEMS), person);
  }

  /**
   * Report that a person clicked one of the reply's items.
   * @param {api.Reply} reply
   * @param {api.Recommendation} item
   * @param {Person} person
   */
  trackClick(reply, item, person) {
    this.#trackList("click", reply, [item], person);
  }

  /**
   * Send the events that were tracked so far, and resolve once each is stored or lost. If the time runs out, it
   * rejects, and the events stay in the queue.
   * @param {{timeout?: number}} [options] In milliseconds (5,000).
   * @returns {Promise<void>}
   */
  async flush({ timeout = FLUSH_MS } = {}) {
    await this.#events.flush(checkedMs(timeout, "timeout"));
  }

  /**
   * Flush, give what is still unsent to `onLost`, and track no more.
   * @param {{timeout?: number}} [options] In milliseconds (5,000).
   * @returns {Promise<void>}
   */
  async close({ timeout = FLUSH_MS } = {}) {
    await this.#events.close(checkedMs(timeout, "timeout"));
  }

  /**
   * @param {api.SentEvent["type"]} type
   * @param {api.Reply} reply
   * @param {api.Recommendation[]} items
   * @param {Person} person
   */
  #trackList(type, reply, items, person) {
    this.track({ ...person, ...reply.tracking, type, items: items.map(({ shopid, itemid }) => ({ shopid, itemid })) });
  }
}

/** The client of a shop's server. It may also name any customer, send orders and items, and read reports. */
export class ServerClient extends Client {
  /**
   * @param {string | URL} url Where tinyrec is, such as "http://127.0.0.1:8080".
   * @param {Settings & {serverKey?: string | undefined}} [settings] A server on a laptop needs no `serverKey`.
   */
  constructor(url, { serverKey, ...settings } = {}) {
    if (isBrowser())
      throw new TypeError("the server key must stay on a server. In a page, use Client and a user_token");
    if ("apiKey" in settings) throw new TypeError("ServerClient takes a serverKey, and no apiKey");
    super(url, settings);
    transportOf(this).actAsServer(serverKey);
  }

  /**
   * The token with which a page may speak for this customer. It makes no request.
   * @param {string} userid
   * @returns {Promise<string>}
   */
  async userToken(userid) {
    return transportOf(this).sign(idText(userid, "userid"));
  }

  // #region a server's operations, written by scripts/clients

  /**
   * Change the fields that are given, all or nothing. Null clears a field.
   * @param {readonly api.ItemUpdate[]} items
   * @param {CallOptions} [options]
   * @returns {Promise<api.StoredItems>}
   */
  async putItems(items, options) {
    const call = { method: "PUT", path: "/api/v1/items", body: toJson(items) };
    return transportOf(this).call(call, options);
  }

  /**
   * A shop's best sellers of the last 24 hours. An unknown shop has none.
   * @param {string} shopid The shop, which is 0 in data without shops.
   * @param {api.ShopTopQuery} [query]
   * @param {CallOptions} [options]
   * @returns {Promise<api.Top>}
   */
  async shopTop(shopid, query, options) {
    const call = { method: "GET", path: `/api/v1/shops/${segment(shopid, "shopid")}/top`, query };
    return transportOf(this).call(call, options);
  }

  /**
   * A category's items by their sales of the last 7 days, descendants included.
   * @param {string} category Its id, its path, or a label that no other has.
   * @param {api.CategoryRankQuery} [query]
   * @param {CallOptions} [options]
   * @returns {Promise<api.RankPage>}
   */
  async categoryRank(category, query, options) {
    const call = { method: "GET", path: `/api/v1/categories/${segment(category, "category")}/rank`, query };
    return transportOf(this).call(call, options);
  }

  /**
   * The children of a category, in order of id.
   * @param {api.CategoriesQuery} [query]
   * @param {CallOptions} [options]
   * @returns {Promise<api.CategoryList>}
   */
  async categories(query, options) {
    const call = { method: "GET", path: "/api/v1/categories", query };
    return transportOf(this).call(call, options);
  }

  /**
   * An item's units sold, less returns, and its rank in each category.
   * @param {string} itemid The item.
   * @param {api.ItemSalesQuery} [query]
   * @param {CallOptions} [options]
   * @returns {Promise<api.ItemSales>}
   */
  async itemSales(itemid, query, options) {
    const call = { method: "GET", path: `/api/v1/items/${segment(itemid, "itemid")}/sales`, query };
    return transportOf(this).call(call, options);
  }

  /**
   * A user's contacts, best first, with each part of the score.
   * @param {api.ContactsQuery} query
   * @param {CallOptions} [options]
   * @returns {Promise<api.Contacts>}
   */
  async contacts(query, options) {
    const call = { method: "GET", path: "/api/v1/contacts", query };
    return transportOf(this).call(call, options);
  }

  /**
   * Click-through and conversion over a range of time.
   * @param {api.ReportQuery} [query]
   * @param {CallOptions} [options]
   * @returns {Promise<api.TrafficReport>}
   */
  async report(query, options) {
    const call = { method: "GET", path: "/api/v1/reports", query };
    return transportOf(this).call(call, options);
  }

  /**
   * The last 60 minutes, by minute and platform.
   * @param {CallOptions} [options]
   * @returns {Promise<api.LiveReport>}
   */
  async liveReport(options) {
    const call = { method: "GET", path: "/api/v1/reports/live" };
    return transportOf(this).call(call, options);
  }

  /**
   * Each variant's figures, lift and interval, and the verdict.
   * @param {string} name The experiment's.
   * @param {CallOptions} [options]
   * @returns {Promise<api.LiveResults>}
   */
  async experimentResults(name, options) {
    const call = { method: "GET", path: `/api/v1/experiments/${segment(name, "name")}` };
    return transportOf(this).call(call, options);
  }

  /**
   * All that is held about a person. It reads through the raw events.
   * @param {string} userid A user, or a browser as `visitor:ID`.
   * @param {CallOptions} [options]
   * @returns {Promise<api.Traces>}
   */
  async showPerson(userid, options) {
    const call = { method: "GET", path: `/api/v1/people/${segment(userid, "userid")}` };
    return transportOf(this).call(call, options);
  }

  /**
   * Erase a person, and keep them out of later builds. After a 503, send it again.
   * @param {string} userid A user, or a browser as `visitor:ID`.
   * @param {CallOptions} [options]
   * @returns {Promise<api.Forgotten>}
   */
  async forgetPerson(userid, options) {
    const call = { method: "DELETE", path: `/api/v1/people/${segment(userid, "userid")}` };
    return transportOf(this).call(call, options);
  }

  // #endregion
}

// Calls

/** @type {WeakMap<Client, Transport>} A private field would be hidden from the subclass too. */
const transports = new WeakMap();
const transportOf = (/** @type {Client} */ client) => /** @type {Transport} */ (transports.get(client));

/** One call to the API: its retries within a timeout, and its errors. Every call must be safe to repeat. */
class Transport {
  isServer = false;
  #url;
  #key;
  #timeout;
  #retries;

  /**
   * @param {string | URL} url
   * @param {string | undefined} apiKey
   * @param {number | undefined} timeout
   * @param {number} retries
   */
  constructor(url, apiKey, timeout, retries) {
    // The error leaves the URL out, since it may hold a password or be a misplaced key.
    if (!/^https?:\/\/[^/?#@\s]+(\/[^?#\s]*)?$/.test(String(url))) {
      throw new TypeError("url must be like https://HOST[:PORT][/PATH], with no user or query");
    }
    if (!Number.isInteger(retries) || retries < 0) throw new RangeError("retries must be 0 or more");
    this.#url = new URL(url).href.replace(/\/+$/, "");
    this.#key = checkedKey(apiKey);
    this.#timeout = timeout === undefined ? undefined : checkedMs(timeout, "timeout");
    this.#retries = retries;
  }

  /** @param {string | undefined} serverKey */
  actAsServer(serverKey) {
    this.isServer = true;
    this.#key = checkedKey(serverKey);
  }

  /** @param {string} text */
  async sign(text) {
    if (!this.#key) throw new TypeError("a user token is signed with the server key, and this client has none");
    const key = await crypto.subtle.importKey("raw", utf8(this.#key), { name: "HMAC", hash: "SHA-256" }, false, [
      "sign",
    ]);
    return hex(new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8(text))));
  }

  /**
   * @param {{method: string, path: string, query?: object, body?: string, defaultTimeout?: number,
   *   retries?: number, isEvents?: boolean}} call
   * @param {CallOptions} [options]
   * @returns {Promise<any>} The reply's JSON.
   */
  async call(call, { timeout = this.#timeout ?? call.defaultTimeout ?? OTHER_MS, signal, ...unknown } = {}) {
    refuseUnknown(unknown);
    signal?.throwIfAborted();
    const deadline = performance.now() + checkedMs(timeout, "timeout");
    const ending = new AbortController();
    const late = () => ending.abort(new TinyrecError("timeout", `${this.#url} gave no answer in ${timeout} ms`));
    const cancel = () => ending.abort(signal?.reason);
    const timer = setTimeout(late, timeout);
    signal?.addEventListener("abort", cancel);
    try {
      for (let failures = 1; ; failures++) {
        const outcome = await this.#tryOnce(call, ending.signal);
        if (!(outcome instanceof TinyrecError)) return outcome;
        const pause = outcome.retryAfter + backoffMs(failures);
        const isTooLate = performance.now() + pause >= deadline;
        if (!outcome.isTemporary || failures > (call.retries ?? this.#retries) || isTooLate) throw outcome;
        await sleep(pause, ending.signal);
      }
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /**
   * @param {Parameters<Transport["call"]>[0]} call
   * @param {AbortSignal} signal
   * @returns {Promise<object | TinyrecError>} It rejects only once the signal is aborted.
   */
  async #tryOnce({ method, path, query = {}, body, isEvents = false }, signal) {
    const url = new URL(this.#url + path);
    for (const [name, value] of Object.entries(query)) if (value != null) url.searchParams.set(name, value);
    const isPageEvents = isEvents && isBrowser();
    if (isPageEvents) url.searchParams.set("sent", String(Date.now() / 1000)); // a shopper's clock may be wrong
    // With no header, a browser sends no preflight. A page's events need no key.
    const headers = new Headers(this.isServer && body ? { "Content-Type": "application/json" } : {});
    if (this.#key && !isPageEvents) headers.set("Authorization", `Bearer ${this.#key}`);
    /** @type {RequestInit} */
    const options = { method, headers, body, signal, redirect: "manual" };
    if (isBrowser()) Object.assign(options, { credentials: "omit", referrerPolicy: "strict-origin" });
    if (isPageEvents) options.keepalive = utf8(body ?? "").length <= PAGE_BYTES;
    try {
      const response = await fetch(url, options);
      return this.#read(response, await response.text());
    } catch (/** @type {any} */ error) {
      signal.throwIfAborted();
      // Only the cause's code, since the cause itself may quote what was sent.
      return new TinyrecError("unreachable", `${this.#url} failed: ${error.cause?.code ?? error.message}`);
    }
  }

  /**
   * @param {Response} response
   * @param {string} text
   */
  #read({ ok, status, type, headers }, text) {
    let reply;
    try {
      reply = JSON.parse(text);
    } catch {
      reply = null;
    }
    if (ok && reply && typeof reply === "object") return reply;
    const retryAfter = retryAfterMs(headers.get("Retry-After") ?? "");
    const { code, message } = reply?.error ?? {};
    if (typeof code === "string" && typeof message === "string")
      return new TinyrecError(code, message, status, retryAfter);
    const isRedirect = type === "opaqueredirect" || (status >= 300 && status < 400);
    const fault = isRedirect ? "a redirect, which is never followed" : "no reply of tinyrec's";
    return new TinyrecError("bad_reply", `${this.#url} sent ${fault}`, status || null, retryAfter);
  }
}

/** A pause that doubles with each failure. It is random, so that clients return apart. */
function backoffMs(/** @type {number} */ failures) {
  return Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2);
}

/** The header has seconds or a date. */
function retryAfterMs(/** @type {string} */ header) {
  return /^\d+$/.test(header) ? Number(header) * 1000 : Math.max(0, Date.parse(header) - Date.now()) || 0;
}

/** It ends early if the signal is aborted. */
function sleep(/** @type {number} */ ms, /** @type {AbortSignal} */ signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    signal.addEventListener("abort", () => resolve(clearTimeout(timer)));
  });
}

// Events

/** The event's JSON, with the id and the time that make it count once however often it goes. */
function stamped(/** @type {api.SentEvent} */ event) {
  const { type, order_id, time } = event;
  let id = event.id ?? "";
  if (id === "" && (type === "order" || type === "payment") && order_id != null) {
    // A shop may report one payment twice, as when a webhook is delivered again.
    id = time == null ? order_id : `${order_id}@${time instanceof Date ? time.toISOString() : time}`;
  }
  if (id === "") id = hex(crypto.getRandomValues(new Uint8Array(16)));
  return toJson({ ...event, id, time: time ?? Date.now() / 1000 });
}

function eventsCall(/** @type {string[]} */ texts) {
  return { method: "POST", path: "/api/v1/events", body: `[${texts.join(",")}]`, isEvents: true };
}

/** An event in the queue. */
class Entry {
  isUnderWay = false;

  /**
   * @param {string} text
   * @param {number} due When it stops waiting for a fuller batch, on `performance.now`.
   * @param {number} batchSize It halves with each refusal, until the event at fault goes alone.
   */
  constructor(text, due, batchSize) {
    this.text = text;
    this.bytes = utf8(text).length + 1;
    this.due = due;
    this.batchSize = batchSize;
  }
}

/** A bounded queue that sends its events in batches, and tries until the server takes or refuses each. */
class EventQueue {
  /** @type {Set<Entry>} Oldest first. An event stays until it is stored or lost. */
  #entries = new Set();
  /** @type {Set<() => void>} Each flush under way, which is told whenever events leave. */
  #flushes = new Set();
  #bytes = 0;
  #bytesUnderWay = 0;
  #failures = 0;
  #backoffEnds = 0;
  #retryAfterEnds = 0;
  #isClosed = false;
  #requests = new AbortController();
  /** @type {TinyrecError | undefined} */
  #lastError;
  /** @type {any} */
  #timer;
  #transport;
  #batching;

  /**
   * @param {Transport} transport
   * @param {Batching} batching
   */
  constructor(transport, batching) {
    const { size = 500, interval = 1000, timeout = 10_000, queueBytes = 1e7, onLost = logLoss, ...unknown } = batching;
    refuseUnknown(unknown);
    if (!Number.isInteger(size) || size < 1 || size > MOST_EVENTS)
      throw new RangeError("size must be from 1 to 10,000");
    if (!(queueBytes > 0)) throw new RangeError("queueBytes must be above 0");
    this.#transport = transport;
    checkedMs(interval, "interval");
    checkedMs(timeout, "timeout");
    this.#batching = { size, interval, timeout, queueBytes, onLost };
    watchForExit();
  }

  /** @param {api.SentEvent} event */
  add(event) {
    const { interval, size } = this.#batching;
    const entry = new Entry(stamped(event), performance.now() + interval, size);
    const refusal = this.#refusal(entry);
    if (refusal) return this.#reportLost([entry], refusal);
    this.#entries.add(entry);
    this.#bytes += entry.bytes;
    busyQueues.add(this);
    // A hidden page may end with no further notice.
    if (isLeaving || (globalThis.document?.hidden && !this.#failures)) {
      for (let n = 0; n < PARTING_TRIES; n++) queueMicrotask(() => this.part());
    } else {
      this.#schedule();
    }
  }

  /**
   * @param {number} timeout
   * @returns {Promise<void>}
   */
  flush(timeout) {
    let unsent = [...this.#entries];
    for (const entry of unsent) entry.due = 0;
    this.#failures = this.#backoffEnds = 0;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#flushes.delete(check);
        reject(this.#unsentError("timeout", `${unsent.length} events are unsent`));
      }, timeout);
      const check = () => {
        unsent = unsent.filter((entry) => this.#entries.has(entry));
        if (unsent.length) return;
        this.#flushes.delete(check);
        resolve(clearTimeout(timer));
      };
      this.#flushes.add(check);
      check();
      this.#schedule();
    });
  }

  /** @param {number} timeout */
  async close(timeout) {
    this.#isClosed = true;
    await this.flushOrGiveUp(timeout, "the client closed before they were sent");
  }

  /**
   * @param {number} timeout
   * @param {string} reason
   */
  async flushOrGiveUp(timeout, reason) {
    try {
      await this.flush(timeout);
    } catch {
      this.#lose([...this.#entries], this.#unsentError("timeout", reason));
      this.#requests.abort(new TinyrecError("closed", reason)); // a stalled one would keep Node running
      this.#requests = new AbortController();
    }
  }

  /**
   * Send all that a closing page may have under way. The page may not live to hear of a bad event and send the others
   * again, so they go in many small requests.
   */
  part() {
    const ready = this.#take(PAGE_BYTES - this.#bytesUnderWay, Infinity);
    const size = Math.ceil(ready.length / PARTING_REQUESTS);
    for (let start = 0; start < ready.length; start += size) this.#send(ready.slice(start, start + size));
  }

  /** The page or the process is ending. Only a page's requests outlive it. */
  abandon() {
    const lost = [...this.#entries].filter((entry) => !(entry.isUnderWay && isBrowser()));
    this.#lose(lost, this.#unsentError("closed", "the program ended before they were sent"));
  }

  /** @param {Entry} entry */
  #refusal({ bytes }) {
    const most = this.#transport.isServer ? SERVER_BYTES : PAGE_BYTES;
    if (this.#isClosed) return new TinyrecError("closed", "the client is closed");
    if (bytes > most) return new TinyrecError("body_too_large", `an event may have ${most} bytes`);
    if (this.#bytes + bytes <= this.#batching.queueBytes) return undefined;
    return new TinyrecError("queue_full", `${this.#entries.size} events are waiting already`);
  }

  /** Set the timer for the next batch. Batches go one at a time. */
  #schedule() {
    clearTimeout(this.#timer);
    const [first] = this.#entries;
    if (!first || this.#bytesUnderWay) return;
    const isFull = this.#entries.size >= first.batchSize || this.#bytes >= BATCH_BYTES;
    const wait = Math.max(isFull ? 0 : first.due, this.#backoffEnds, this.#retryAfterEnds) - performance.now();
    if (wait <= 0) {
      this.#send(this.#take(Math.max(BATCH_BYTES, first.bytes), first.batchSize));
    } else {
      this.#timer = setTimeout(() => this.#schedule(), Math.min(wait, LONGEST_TIMER_MS));
      this.#timer.unref?.(); // Node then exits by way of `beforeExit`, even while the server is away
    }
  }

  /** The oldest events that are not under way, within both limits. */
  #take(/** @type {number} */ bytes, /** @type {number} */ count) {
    const batch = [];
    for (const entry of this.#entries) {
      if (entry.isUnderWay) continue;
      if ((bytes -= entry.bytes) < 0 || batch.length === count) break;
      batch.push(entry);
    }
    return batch;
  }

  /** @param {Entry[]} batch */
  async #send(batch) {
    const call = { ...eventsCall(batch.map((entry) => entry.text)), retries: 0 };
    const options = { timeout: this.#batching.timeout, signal: this.#requests.signal };
    const outcome = this.#transport.call(call, options).then(
      () => undefined,
      (/** @type {TinyrecError} */ failure) => failure,
    );
    this.#mark(batch, true); // only once the request is made, since a leaving page's script may be stopped before that
    const error = await outcome;
    this.#mark(batch, false);
    const waiting = batch.filter((entry) => this.#entries.has(entry)); // the others have been given up
    if (error?.isTemporary) {
      if (!this.#lastError && !isLeaving)
        console.warn(`tinyrec: events are held, and will be sent again: ${error.message}`);
      this.#lastError = error;
      this.#retryAfterEnds = performance.now() + error.retryAfter;
      this.#backoffEnds = this.#retryAfterEnds + backoffMs(++this.#failures);
    } else {
      [this.#failures, this.#lastError] = [0, undefined];
      if (!error) this.#remove(waiting);
      else if (waiting.length === 1 || !STATUSES_OF_ONE_EVENT.includes(error.status ?? 0)) this.#lose(waiting, error);
      else for (const entry of waiting) [entry.batchSize, entry.due] = [Math.ceil(waiting.length / 2), 0];
    }
    this.#schedule();
  }

  #mark(/** @type {Entry[]} */ batch, /** @type {boolean} */ isUnderWay) {
    for (const entry of batch) {
      entry.isUnderWay = isUnderWay;
      this.#bytesUnderWay += isUnderWay ? entry.bytes : -entry.bytes;
    }
  }

  #remove(/** @type {Entry[]} */ entries) {
    for (const entry of entries) if (this.#entries.delete(entry)) this.#bytes -= entry.bytes;
    if (!this.#entries.size) busyQueues.delete(this);
    for (const check of this.#flushes) check();
  }

  #lose(/** @type {Entry[]} */ entries, /** @type {TinyrecError} */ error) {
    this.#remove(entries);
    if (entries.length) this.#reportLost(entries, error);
  }

  #unsentError(/** @type {string} */ code, /** @type {string} */ message) {
    return new TinyrecError(code, this.#lastError ? `${message}, after: ${this.#lastError.message}` : message);
  }

  async #reportLost(/** @type {Entry[]} */ entries, /** @type {TinyrecError} */ error) {
    const events = entries.map((entry) => JSON.parse(entry.text));
    try {
      await this.#batching.onLost(events, error);
    } catch (fault) {
      console.error(`tinyrec: onLost failed for ${events.length} events:`, fault);
    }
  }
}

function logLoss(/** @type {api.SentEvent[]} */ events, /** @type {TinyrecError} */ error) {
  console.error(`tinyrec: ${events.length} events may be lost: ${error.code}: ${error.message}`);
}

// The end of a page or a process

/** @type {Set<EventQueue>} Those that hold events. */
const busyQueues = new Set();
let isWatching = false;
let isLeaving = false;

function watchForExit() {
  if (isWatching) return;
  isWatching = true;
  const eachQueue = (/** @type {(queue: EventQueue) => unknown} */ act) => [...busyQueues].forEach(act);
  if (globalThis.document) {
    document.addEventListener("visibilitychange", () => document.hidden && eachQueue((queue) => queue.part()));
    globalThis.addEventListener?.("pageshow", () => (isLeaving = false));
    for (let n = 0; n < PARTING_TRIES; n++) {
      globalThis.addEventListener?.("pagehide", ({ persisted }) => {
        isLeaving = true;
        eachQueue((queue) => queue.part());
        if (!persisted) eachQueue((queue) => queue.abandon());
      });
    }
  }
  const node = /** @type {any} */ (globalThis).process;
  node?.on?.("beforeExit", () => eachQueue((queue) => queue.flushOrGiveUp(FLUSH_MS, "the process ended")));
  node?.on?.("exit", () => eachQueue((queue) => queue.abandon()));
}

/** A page, a browser's worker or a phone's app: anywhere that a shopper can read what the program holds. */
function isBrowser() {
  return "document" in globalThis || "importScripts" in globalThis || globalThis.navigator?.product === "ReactNative";
}

// Values

const utf8 = (/** @type {string} */ text) => new TextEncoder().encode(text);
const hex = (/** @type {Uint8Array} */ bytes) =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** JSON.stringify writes NaN as null, which would clear an item's price. */
function toJson(/** @type {unknown} */ value) {
  return JSON.stringify(value, (name, part) => {
    if (typeof part === "number" && !Number.isFinite(part)) throw new TypeError(`${name} is ${part}`);
    return typeof part === "bigint" ? String(part) : part;
  });
}

/** An id as text. It refuses undefined, which would else name somebody called "undefined". */
function idText(/** @type {unknown} */ value, /** @type {string} */ name) {
  if ((typeof value === "string" && value) || Number.isSafeInteger(value) || typeof value === "bigint")
    return String(value);
  throw new TypeError(`${name} must be text that is not empty`);
}

/** An id as a part of a path. */
function segment(/** @type {string} */ value, /** @type {string} */ name) {
  if (value === "." || value === "..")
    throw new TypeError(`${name} cannot be "${value}", which a URL takes for a folder`);
  return encodeURIComponent(idText(value, name));
}

function checkedMs(/** @type {number} */ ms, /** @type {string} */ name) {
  if (typeof ms === "number" && ms > 0 && ms <= LONGEST_TIMER_MS) return ms;
  throw new RangeError(`${name} must be a number of milliseconds above 0`);
}

/** If fetch were left to refuse a key, its error would quote it. */
function checkedKey(/** @type {string | undefined} */ key) {
  if (key === undefined) return undefined;
  if (typeof key === "string" && /^[ -+\--~]+$/.test(key.trim())) return key.trim();
  throw new TypeError("a key must be one key, in printable ASCII with no comma");
}

function refuseUnknown(/** @type {object} */ options) {
  const [name] = Object.keys(options);
  if (name === "serverKey") throw new TypeError("Client takes no server key. On a server, use ServerClient");
  if (name === "0") throw new TypeError("settings go in an object, such as {serverKey} or {timeout}");
  if (name) throw new TypeError(`there is no option ${name}`);
}
