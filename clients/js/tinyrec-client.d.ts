// scripts/clients writes this from tinyrec-client.js. Do not edit it.
import type * as api from "./types.js";
export type CallOptions = {
    /**
     * The most milliseconds that the call may take, with all its retries.
     */
    timeout?: number;
    /**
     * Cancels the call, which then rejects with the signal's reason.
     */
    signal?: AbortSignal;
};
export type Batching = {
    /**
     * A batch goes once it has this many events (500), or 30 kB.
     */
    size?: number;
    /**
     * A smaller one goes once its first event has waited this many milliseconds (1,000).
     */
    interval?: number;
    /**
     * A batch that has no answer after this many milliseconds (10,000) goes again.
     */
    timeout?: number;
    /**
     * The most JSON that may wait (10 MB). An event that does not fit is lost.
     */
    queueBytes?: number;
    /**
     * Is given all events that are given
     * up, with their ids, so they can safely be sent again. By default, the console gets an error.
     */
    onLost?: (events: api.SentEvent[], error: TinyrecError) => unknown;
};
export type Settings = {
    /**
     * The most milliseconds that a call may take, with all its retries. By default, it is
     * 3,000 for `recommend`, `page` and `rank`, and 30,000 for the rest.
     */
    timeout?: number;
    /**
     * How often to try again after a temporary failure (2).
     */
    retries?: number;
    batching?: Batching;
};
export type Person = Pick<api.SentEvent, "visitorid" | "userid" | "user_token" | "platform">;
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
export declare class TinyrecError extends Error {
    code: string;
    /** The HTTP status, or null if there was no answer. */
    status: number | null;
    /** The milliseconds for which the server asked to be left alone. */
    retryAfter: number;
    /**
     * @param {string} code
     * @param {string} message
     * @param {number | null} [status]
     */
    constructor(code: string, message: string, status?: number | null, retryAfter?: number);
    /** Whether the same call may succeed in a moment. */
    get isTemporary(): boolean;
}
/**
 * An item as `SHOP:ITEM`, for `recent`, `cart`, `exclude` and `rank`. Data without shops has only the shop "0".
 * @param {{itemid: string, shopid?: string}} item
 */
export declare function itemKey({ itemid, shopid }: {
    itemid: string;
    shopid?: string;
}): string;
/** Asks for lists and sends events, as a page may. A call that fails rejects with a `TinyrecError`. */
export declare class Client {
    #private;
    /**
     * @param {string | URL} url Where tinyrec is, such as "http://127.0.0.1:8080".
     * @param {Settings & {apiKey?: string}} [settings] `apiKey` is no secret, and is never the server key.
     */
    constructor(url: string | URL, { apiKey, timeout, retries, batching, ...unknown }?: Settings & {
        apiKey?: string;
    });
    /**
     * Items to show beside an item, to a user, or both. An unknown id gets an empty list.
     * @param {api.RecommendRequest} request
     * @param {CallOptions} [options]
     * @returns {Promise<api.Reply>}
     */
    recommend(request: api.RecommendRequest, options?: CallOptions): Promise<api.Reply>;
    /**
     * The lists of several slots, with no item twice.
     * @param {api.PageRequest} request
     * @param {CallOptions} [options]
     * @returns {Promise<api.PageReply>}
     */
    page(request: api.PageRequest, options?: CallOptions): Promise<api.PageReply>;
    /**
     * The given items, each once, best first for this person.
     * @param {api.RankRequest} request
     * @param {CallOptions} [options]
     * @returns {Promise<api.Reply>}
     */
    rank(request: api.RankRequest, options?: CallOptions): Promise<api.Reply>;
    /**
     * Send events now, and resolve once all are stored. If one is bad, none is stored.
     * @param {readonly api.SentEvent[]} events
     * @param {CallOptions} [options]
     * @returns {Promise<api.Accepted>}
     */
    sendEvents(events: readonly api.SentEvent[], options?: CallOptions): Promise<api.Accepted>;
    /**
     * Queue an event for the next batch.
     * @param {api.SentEvent} event
     */
    track(event: api.SentEvent): void;
    /**
     * Enter a person in the reply's experiment, if any. Call it even for an empty list.
     * @param {api.Reply} reply
     * @param {Person} person
     */
    trackAssignment(reply: api.Reply, person: Person): void;
    /**
     * Report that a person saw the reply's list, or its first 50 items.
     * @param {api.Reply} reply
     * @param {Person} person
     */
    trackImpression(reply: api.Reply, person: Person): void;
    /**
     * Report that a person clicked one of the reply's items.
     * @param {api.Reply} reply
     * @param {api.Recommendation} item
     * @param {Person} person
     */
    trackClick(reply: api.Reply, item: api.Recommendation, person: Person): void;
    /**
     * Send the events that were tracked so far, and resolve once each is stored or lost. If the time runs out, it
     * rejects, and the events stay in the queue.
     * @param {{timeout?: number}} [options] In milliseconds (5,000).
     * @returns {Promise<void>}
     */
    flush({ timeout }?: {
        timeout?: number;
    }): Promise<void>;
    /**
     * Flush, give what is still unsent to `onLost`, and track no more.
     * @param {{timeout?: number}} [options] In milliseconds (5,000).
     * @returns {Promise<void>}
     */
    close({ timeout }?: {
        timeout?: number;
    }): Promise<void>;
}
/** The client of a shop's server. It may also name any customer, send orders and items, and read reports. */
export declare class ServerClient extends Client {
    /**
     * @param {string | URL} url Where tinyrec is, such as "http://127.0.0.1:8080".
     * @param {Settings & {serverKey?: string | undefined}} [settings] A server on a laptop needs no `serverKey`.
     */
    constructor(url: string | URL, { serverKey, ...settings }?: Settings & {
        serverKey?: string | undefined;
    });
    /**
     * The token with which a page may speak for this customer. It makes no request.
     * @param {string} userid
     * @returns {Promise<string>}
     */
    userToken(userid: string): Promise<string>;
    /**
     * Change the fields that are given, all or nothing. Null clears a field.
     * @param {readonly api.ItemUpdate[]} items
     * @param {CallOptions} [options]
     * @returns {Promise<api.StoredItems>}
     */
    putItems(items: readonly api.ItemUpdate[], options?: CallOptions): Promise<api.StoredItems>;
    /**
     * A shop's best sellers of the last 24 hours. An unknown shop has none.
     * @param {string} shopid The shop, which is 0 in data without shops.
     * @param {api.ShopTopQuery} [query]
     * @param {CallOptions} [options]
     * @returns {Promise<api.Top>}
     */
    shopTop(shopid: string, query?: api.ShopTopQuery, options?: CallOptions): Promise<api.Top>;
    /**
     * A category's items by their sales of the last 7 days, descendants included.
     * @param {string} category Its id, its path, or a label that no other has.
     * @param {api.CategoryRankQuery} [query]
     * @param {CallOptions} [options]
     * @returns {Promise<api.RankPage>}
     */
    categoryRank(category: string, query?: api.CategoryRankQuery, options?: CallOptions): Promise<api.RankPage>;
    /**
     * The children of a category, in order of id.
     * @param {api.CategoriesQuery} [query]
     * @param {CallOptions} [options]
     * @returns {Promise<api.CategoryList>}
     */
    categories(query?: api.CategoriesQuery, options?: CallOptions): Promise<api.CategoryList>;
    /**
     * An item's units sold, less returns, and its rank in each category.
     * @param {string} itemid The item.
     * @param {api.ItemSalesQuery} [query]
     * @param {CallOptions} [options]
     * @returns {Promise<api.ItemSales>}
     */
    itemSales(itemid: string, query?: api.ItemSalesQuery, options?: CallOptions): Promise<api.ItemSales>;
    /**
     * A user's contacts, best first, with each part of the score.
     * @param {api.ContactsQuery} query
     * @param {CallOptions} [options]
     * @returns {Promise<api.Contacts>}
     */
    contacts(query: api.ContactsQuery, options?: CallOptions): Promise<api.Contacts>;
    /**
     * Click-through and conversion over a range of time.
     * @param {api.ReportQuery} [query]
     * @param {CallOptions} [options]
     * @returns {Promise<api.TrafficReport>}
     */
    report(query?: api.ReportQuery, options?: CallOptions): Promise<api.TrafficReport>;
    /**
     * The last 60 minutes, by minute and platform.
     * @param {CallOptions} [options]
     * @returns {Promise<api.LiveReport>}
     */
    liveReport(options?: CallOptions): Promise<api.LiveReport>;
    /**
     * Each variant's figures, lift and interval, and the verdict.
     * @param {string} name The experiment's.
     * @param {CallOptions} [options]
     * @returns {Promise<api.LiveResults>}
     */
    experimentResults(name: string, options?: CallOptions): Promise<api.LiveResults>;
    /**
     * All that is held about a person. It reads through the raw events.
     * @param {string} userid A user, or a browser as `visitor:ID`.
     * @param {CallOptions} [options]
     * @returns {Promise<api.Traces>}
     */
    showPerson(userid: string, options?: CallOptions): Promise<api.Traces>;
    /**
     * Erase a person, and keep them out of later builds. After a 503, send it again.
     * @param {string} userid A user, or a browser as `visitor:ID`.
     * @param {CallOptions} [options]
     * @returns {Promise<api.Forgotten>}
     */
    forgetPerson(userid: string, options?: CallOptions): Promise<api.Forgotten>;
}
