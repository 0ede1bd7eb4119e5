// The shapes of requests and replies.
// scripts/clients writes this from the OpenAPI document. Do not edit it.

/** An item of an event. Its quantity and amount count in orders and payments. */
export interface SentItem {
  itemid: string;
  shopid?: string | null | undefined;
  quantity?: number | null | undefined;
  amount?: string | number | null | undefined;
}

/** An event. It has `items`, or the fields of its one item. */
export interface SentEvent {
  itemid?: string | null | undefined;
  shopid?: string | null | undefined;
  quantity?: number | null | undefined;
  amount?: string | number | null | undefined;
  type: "assignment" | "cart" | "click" | "impression" | "login" | "order" | "payment" | "view";
  /** An event that is sent twice counts once by it. */
  id?: string | null | undefined;
  /** Epoch time or an ISO date. By default, now. */
  time?: Date | string | number | null | undefined;
  userid?: string | null | undefined;
  /** A page's userid is left out without it. */
  user_token?: string | null | undefined;
  visitorid?: string | null | undefined;
  platform?: string | null | undefined;
  slot?: string | null | undefined;
  strategy?: string | null | undefined;
  experiment?: string | null | undefined;
  variant?: string | null | undefined;
  request_id?: string | null | undefined;
  order_id?: string | null | undefined;
  items?: readonly SentItem[] | null | undefined;
}

export type StrategyName = "degree" | "session" | "popular" | "for_you" | "bought_together" | "viewed_then_bought" | "buy_again" | "trending" | "bestsellers" | "new" | "recently_viewed" | "similar";

/** The parameters of a list. */
export interface RecommendRequest {
  /** The item on the page. `degree` needs this, a userid or both. */
  itemid?: string | null | undefined;
  /** The item's shop. An itemid needs it, unless the data has no shops. */
  shopid?: string | null | undefined;
  /** The customer, whose history is used. */
  userid?: string | null | undefined;
  /** The tracker's id of the browser. Without a userid, its own history is used. An experiment splits people by it. */
  visitorid?: string | null | undefined;
  /**
   * The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names a userid without it is answered as
   * a stranger.
   */
  user_token?: string | null | undefined;
  /** A place on the site, with its own strategy, options and rules. */
  slot?: string | null | undefined;
  /** How to rank. */
  strategy?: StrategyName | null | undefined;
  /** The most items to list. */
  limit?: number | null | undefined;
  /** Items to skip, for "show more". A list ends at 250. */
  offset?: number | null | undefined;
  /** The lowest degree that `degree` lists. */
  min_degree?: number | null | undefined;
  /** Over which `bestsellers` counts. */
  period?: "day" | "week" | "month" | null | undefined;
  /**
   * The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the history. A shop's own
   * colon or backslash follows a backslash. The last 50 count.
   */
  recent?: readonly string[] | null | undefined;
  /** One for each recent, or none: an event that the build has a weight for, or empty for a click. */
  recent_event?: readonly string[] | null | undefined;
  /** Items never to list, as SHOP:ITEM. */
  exclude?: readonly string[] | null | undefined;
  /**
   * The cart, as SHOP:ITEM. Its items and their variants are left out. `bought_together` and `for_you` go by the
   * last 40.
   */
  cart?: readonly string[] | null | undefined;
  /** Let `for_you` list what the person has just seen or has bought. */
  repeats?: boolean | null | undefined;
  /** List only what passes, such as `price < 5 AND category = item.category`. */
  filter?: string | null | undefined;
  /** FACTOR:FILTER multiplies the score of what passes. Up to 10. */
  boost?: readonly string[] | null | undefined;
  /** N:FIELD lists at most N items with one value. Up to 10. */
  cap?: readonly string[] | null | undefined;
  /** Top up a short list with popular items, and then with the newest. */
  fill?: boolean | null | undefined;
  /** Add titles, pictures, links, prices, brands and categories. */
  details?: boolean | null | undefined;
  /** Add a reason to each item, and notes on a short list. */
  explain?: boolean | null | undefined;
}

/** A slot of a page, with parameters in place of the page's. */
export interface PageSlot {
  /** Its name. */
  slot: string;
  /** Its key in the reply, for a slot that a page has twice. By default, its name. */
  key?: string | null | undefined;
  /** The item on the page. `degree` needs this, a userid or both. */
  itemid?: string | null | undefined;
  /** The item's shop. An itemid needs it, unless the data has no shops. */
  shopid?: string | null | undefined;
  /** The customer, whose history is used. */
  userid?: string | null | undefined;
  /** The tracker's id of the browser. Without a userid, its own history is used. An experiment splits people by it. */
  visitorid?: string | null | undefined;
  /**
   * The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names a userid without it is answered as
   * a stranger.
   */
  user_token?: string | null | undefined;
  /** The most items to list. */
  limit?: number | null | undefined;
  /** The lowest degree that `degree` lists. */
  min_degree?: number | null | undefined;
  /** Over which `bestsellers` counts. */
  period?: "day" | "week" | "month" | null | undefined;
  /**
   * The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the history. A shop's own
   * colon or backslash follows a backslash. The last 50 count.
   */
  recent?: readonly string[] | null | undefined;
  /** One for each recent, or none: an event that the build has a weight for, or empty for a click. */
  recent_event?: readonly string[] | null | undefined;
  /** Items never to list, as SHOP:ITEM. */
  exclude?: readonly string[] | null | undefined;
  /**
   * The cart, as SHOP:ITEM. Its items and their variants are left out. `bought_together` and `for_you` go by the
   * last 40.
   */
  cart?: readonly string[] | null | undefined;
  /** Let `for_you` list what the person has just seen or has bought. */
  repeats?: boolean | null | undefined;
  /** List only what passes, such as `price < 5 AND category = item.category`. */
  filter?: string | null | undefined;
  /** FACTOR:FILTER multiplies the score of what passes. Up to 10. */
  boost?: readonly string[] | null | undefined;
  /** N:FIELD lists at most N items with one value. Up to 10. */
  cap?: readonly string[] | null | undefined;
  /** Top up a short list with popular items, and then with the newest. */
  fill?: boolean | null | undefined;
  /** Add titles, pictures, links, prices, brands and categories. */
  details?: boolean | null | undefined;
  /** Add a reason to each item, and notes on a short list. */
  explain?: boolean | null | undefined;
}

/** Some slots, and the parameters that hold for all of them. */
export interface PageRequest {
  /** Up to 12 slots. Earlier ones choose their items first. */
  slots: readonly (string | PageSlot)[];
  /** The item on the page. `degree` needs this, a userid or both. */
  itemid?: string | null | undefined;
  /** The item's shop. An itemid needs it, unless the data has no shops. */
  shopid?: string | null | undefined;
  /** The customer, whose history is used. */
  userid?: string | null | undefined;
  /** The tracker's id of the browser. Without a userid, its own history is used. An experiment splits people by it. */
  visitorid?: string | null | undefined;
  /**
   * The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names a userid without it is answered as
   * a stranger.
   */
  user_token?: string | null | undefined;
  /** The most items to list. */
  limit?: number | null | undefined;
  /** The lowest degree that `degree` lists. */
  min_degree?: number | null | undefined;
  /** Over which `bestsellers` counts. */
  period?: "day" | "week" | "month" | null | undefined;
  /**
   * The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the history. A shop's own
   * colon or backslash follows a backslash. The last 50 count.
   */
  recent?: readonly string[] | null | undefined;
  /** One for each recent, or none: an event that the build has a weight for, or empty for a click. */
  recent_event?: readonly string[] | null | undefined;
  /** Items never to list, as SHOP:ITEM. */
  exclude?: readonly string[] | null | undefined;
  /**
   * The cart, as SHOP:ITEM. Its items and their variants are left out. `bought_together` and `for_you` go by the
   * last 40.
   */
  cart?: readonly string[] | null | undefined;
  /** Let `for_you` list what the person has just seen or has bought. */
  repeats?: boolean | null | undefined;
  /** List only what passes, such as `price < 5 AND category = item.category`. */
  filter?: string | null | undefined;
  /** FACTOR:FILTER multiplies the score of what passes. Up to 10. */
  boost?: readonly string[] | null | undefined;
  /** N:FIELD lists at most N items with one value. Up to 10. */
  cap?: readonly string[] | null | undefined;
  /** Top up a short list with popular items, and then with the newest. */
  fill?: boolean | null | undefined;
  /** Add titles, pictures, links, prices, brands and categories. */
  details?: boolean | null | undefined;
  /** Add a reason to each item, and notes on a short list. */
  explain?: boolean | null | undefined;
}

/** Items to put in order, and for whom. */
export interface RankRequest {
  /** Up to 1,000 items, as SHOP:ITEM, in your order. */
  items: readonly string[];
  /** The items of its list go first, and for_you orders the rest. */
  strategy?: StrategyName | null | undefined;
  /** The most items to give. */
  limit?: number | null | undefined;
  /** Items to skip. */
  offset?: number | null | undefined;
  /** The item on the page. `degree` needs this, a userid or both. */
  itemid?: string | null | undefined;
  /** The item's shop. An itemid needs it, unless the data has no shops. */
  shopid?: string | null | undefined;
  /** The customer, whose history is used. */
  userid?: string | null | undefined;
  /** The tracker's id of the browser. Without a userid, its own history is used. An experiment splits people by it. */
  visitorid?: string | null | undefined;
  /**
   * The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names a userid without it is answered as
   * a stranger.
   */
  user_token?: string | null | undefined;
  /** A place on the site, with its own strategy, options and rules. */
  slot?: string | null | undefined;
  /** The lowest degree that `degree` lists. */
  min_degree?: number | null | undefined;
  /** Over which `bestsellers` counts. */
  period?: "day" | "week" | "month" | null | undefined;
  /**
   * The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the history. A shop's own
   * colon or backslash follows a backslash. The last 50 count.
   */
  recent?: readonly string[] | null | undefined;
  /** One for each recent, or none: an event that the build has a weight for, or empty for a click. */
  recent_event?: readonly string[] | null | undefined;
  /** Items never to list, as SHOP:ITEM. */
  exclude?: readonly string[] | null | undefined;
  /**
   * The cart, as SHOP:ITEM. Its items and their variants are left out. `bought_together` and `for_you` go by the
   * last 40.
   */
  cart?: readonly string[] | null | undefined;
  /** List only what passes, such as `price < 5 AND category = item.category`. */
  filter?: string | null | undefined;
  /** FACTOR:FILTER multiplies the score of what passes. Up to 10. */
  boost?: readonly string[] | null | undefined;
  /** Add titles, pictures, links, prices, brands and categories. */
  details?: boolean | null | undefined;
  /** Add a reason to each item, and notes on a short list. */
  explain?: boolean | null | undefined;
}

export interface ItemUpdate {
  item: string | number;
  /** With none, it holds in every shop. */
  shop?: string | number | null | undefined;
  title?: string | null | undefined;
  picture?: string | null | undefined;
  link?: string | null | undefined;
  description?: string | null | undefined;
  brand?: string | null | undefined;
  group?: string | number | null | undefined;
  category?: readonly (string | number)[] | string | number | null | undefined;
  tags?: readonly (string | number)[] | string | number | null | undefined;
  price?: string | number | null | undefined;
  old_price?: string | number | null | undefined;
  sale_price?: string | number | null | undefined;
  stock?: number | null | undefined;
  available?: boolean | null | undefined;
  /** An ISO date or time, or seconds. */
  added?: Date | string | number | undefined;
  /** One that the catalog has already may stand beside the fields too. */
  attributes?: Record<string, string | number | boolean | null> | undefined;
}

export interface ShopTopQuery {
  /** The most to list. */
  limit?: number | undefined;
}

export interface CategoryRankQuery {
  /** How many to skip. */
  offset?: number | undefined;
  /** The most to list. */
  limit?: number | undefined;
}

export interface CategoriesQuery {
  /** With none, the categories at the top. */
  parent?: string | undefined;
  /** How many to skip. */
  offset?: number | undefined;
  /** The most to list. */
  limit?: number | undefined;
}

export interface ItemSalesQuery {
  /** Count this shop alone. Ranks are always over all shops. */
  shopid?: string | undefined;
}

export interface ContactsQuery {
  /** A whole number of 64 bits. */
  user_id: string;
  /** The tweets that are searched and shown: reply, retweet or both. */
  type: string;
  /** It is matched in its own letter case. Matches may overlap. */
  phrase: string;
  /** It is matched whole, in any letter case. /q2 takes it without its #. */
  hashtag: string;
}

export interface ReportQuery {
  /** With commas between: minute, hour or day, and any of channel, platform, slot, strategy, experiment and variant. */
  by?: string | undefined;
  /** The first moment: epoch seconds or milliseconds, or an ISO date. */
  from?: string | undefined;
  /** The first moment that is left out. */
  to?: string | undefined;
  /** Of hours, days, and times that name no zone. By default, UTC. */
  timezone?: string | undefined;
}

export interface Accepted {
  accepted: number;
}

export type SourceName = "item" | "user" | "shop_popular" | "popular" | "new" | "session" | "for_you" | "bought_together" | "cart" | "viewed_then_bought" | "buy_again" | "trending" | "bestsellers" | "new_elsewhere" | "recently_viewed" | "similar" | "pinned" | "given";

/** With explain: the item that led to this one. */
export interface Origin {
  itemid: string;
  shopid: string;
}

export interface Recommendation {
  itemid: string;
  shopid: string;
  /** Null unless the source is item or user. */
  degree: number | null;
  source: SourceName;
  /** The source's own, or a boosted degree. */
  score?: number | null;
  /** With explain. */
  reason?: string | null;
  because?: Origin | null;
  /** With details. */
  title?: string | null;
  /** With details. */
  picture?: string | null;
  /** With details. */
  link?: string | null;
  /** With details, in the reply's currency. */
  price?: number | null;
  /** With details, in the reply's currency. */
  old_price?: number | null;
  /** With details. */
  brand?: string | null;
  /** With details: its first. */
  category?: string | null;
  /** With details: those that are public, if it has any. */
  attributes?: Record<string, string | number | boolean> | null;
}

/** With slot: what the page's events should echo. */
export interface Tracking {
  request_id: string;
  slot: string;
  strategy: string;
  experiment: string | null;
  variant: string | null;
}

export interface Reply {
  items: Recommendation[];
  /** What failed: a recall service, `history`, or stale `rules` or `catalog`. */
  degraded: string[];
  /** With explain: why the list is short, or was filled. */
  notes?: string[] | null;
  tracking?: Tracking | null;
  /** With details, if it is known. */
  currency?: string | null;
}

export type Code = "body_too_large" | "forbidden" | "internal_server_error" | "invalid_argument" | "method_not_allowed" | "not_built" | "not_found" | "overloaded" | "rate_limited" | "unauthenticated" | "unavailable" | "unsupported_encoding" | "url_too_long";

export interface ErrorBody {
  code: Code;
  message: string;
}

/** One slot of a page. If it has an error, it has no items. */
export interface SlotReply {
  items: Recommendation[];
  /** What failed: a recall service, `history`, or stale `rules` or `catalog`. */
  degraded: string[];
  /** With explain: why the list is short, or was filled. */
  notes?: string[] | null;
  tracking?: Tracking | null;
  /** With details, if it is known. */
  currency?: string | null;
  error?: ErrorBody | null;
}

export interface PageReply {
  /** By key, or else by name. */
  slots: Record<string, SlotReply>;
}

export interface StoredItems {
  added: number;
  changed: number;
  items: number;
}

export interface RankedItem {
  rank: number;
  itemid: string;
  sold: number;
}

export interface Top {
  items: RankedItem[];
  as_of: string;
}

export interface RankPage {
  items: RankedItem[];
  as_of: string;
  total: number;
}

export interface Subcategory {
  category: string;
  label: string;
  children: number;
}

export interface CategoryList {
  categories: Subcategory[];
  total: number;
}

export interface Place {
  category: string;
  rank: number;
  label: string;
}

export interface ItemSales {
  day: number;
  week: number;
  month: number;
  lifetime: number;
  ranks: Place[];
}

export interface Contact {
  user_id: string;
  screen_name: string;
  description: string;
  /** The latest between the two, of the type asked for. */
  tweet: string;
  /** The product of the next three, to five places. */
  score: number;
  /** log(1 + 2 replies + retweets) */
  interaction_score: number;
  /** 1 + log(max(same_tag_count - 9, 1)) */
  hashtag_score: number;
  /** 1 + log(1 + both kinds of matches) */
  keywords_score: number;
  replies: number;
  retweets: number;
  /** Both users' uses of their shared hashtags. */
  same_tag_count: number;
  phrase_matches: number;
  hashtag_matches: number;
}

export interface Contacts {
  contacts: Contact[];
}

/** It has the names in `by`, null where the events had none. A rate of nothing is null. */
export interface ReportRow {
  /** Pages */
  views: number;
  /** Slots shown */
  impressions: number;
  /** Items in them */
  delivered: number;
  /** Recommended items clicked */
  clicks: number;
  /** Order lines credited to a click */
  orders: number;
  /** Those of them that are paid */
  payments: number;
  /** Their paid amounts, less refunds */
  revenue: number;
  /** clicks / delivered */
  item_ctr: number | null;
  /** clicks / impressions */
  impression_ctr: number | null;
  /** impressions / views */
  display_rate: number | null;
  /** orders / clicks */
  order_rate: number | null;
  /** payments / clicks */
  payment_rate: number | null;
  /** Items put in a cart that are credited to a click */
  carts: number;
  /** carts / clicks */
  cart_rate: number | null;
  minute?: string | null;
  hour?: string | null;
  day?: string | null;
  channel?: string | null;
  platform?: string | null;
  slot?: string | null;
  strategy?: string | null;
  experiment?: string | null;
  variant?: string | null;
}

export interface TrafficReport {
  rows: ReportRow[];
  /** Whether they include the demo's made-up shoppers */
  simulated: boolean;
}

export interface LiveReport {
  rows: ReportRow[];
  now: number;
  source: "database" | "redis";
}

/**
 * A metric in one variant. The control has only a mean.  The interval is null if the control cannot be told from
 * zero, or if all people are alike.
 */
export interface Measure {
  mean: number | null;
  lift: number | null;
  interval: [number, number] | null;
  p_value: number | null;
}

export interface LiveStanding {
  name: string;
  users: number;
  planned_share: number;
  figures: Record<string, number>;
  metrics: Record<string, Measure>;
  mean: number | null;
  lift: number | null;
  interval: [number, number] | null;
  p_value: number | null;
}

export interface Standing {
  name: string;
  users: number;
  mean: number | null;
  lift: number | null;
  interval: [number, number] | null;
  p_value: number | null;
}

export interface ExperimentDay {
  day: string;
  variants: Standing[];
}

export interface LiveResults {
  variants: LiveStanding[];
  sample_ratio_p: number | null;
  verdict: string;
  outcome: "clicks_only" | "no_gain" | "sells_less" | "too_few" | "undecided" | "uneven_split" | "winner";
  winner: string | null;
  users_needed: number | null;
  min_lift: number;
  name: string;
  slot: string;
  metric: string;
  started_at: string;
  stopped_at: string | null;
  promoted: string | null;
  as_of: string | null;
  notes: string[];
  history: ExperimentDay[];
  simulated: boolean;
  awaits_orders: boolean;
}

export interface ShownAction {
  time: string | null;
  kind: string;
  shopid: string;
  itemid: string;
}

export interface ShownLine {
  time: string;
  order: string;
  shopid: string;
  itemid: string;
  quantity: number;
  price: string | null;
  cancelled: boolean;
}

export interface EventItem {
  itemid: string;
  shopid?: string;
  quantity?: number;
  amount?: string | null;
}

/** What is not known is empty. */
export interface Event {
  id: string;
  time: number;
  type: "assignment" | "cart" | "click" | "impression" | "login" | "order" | "payment" | "view";
  userid?: string;
  visitorid?: string;
  platform?: string;
  slot?: string;
  strategy?: string;
  experiment?: string;
  variant?: string;
  request_id?: string;
  order_id?: string;
  items?: EventItem[];
  via_http?: boolean;
  undated?: boolean;
  set_aside?: ("build_limit" | "experiment_limit" | "name_limit" | "no_receipt" | "no_user_token" | "robot")[];
}

export interface Enrolment {
  experiment: string;
  variant: string;
}

export interface MostClicked {
  shopid: string;
  itemid: string;
  clicks: number;
}

/** All that is held about a person. */
export interface Traces {
  id: string;
  history: ShownAction[];
  visitors: string[];
  orders: ShownLine[];
  events: Event[];
  experiments: Enrolment[];
  most_clicked: Record<string, MostClicked[]>;
  purchases: Record<string, ShownAction[]>;
  forgotten_at: string | null;
}

/** What was erased. */
export interface Forgotten {
  events: number;
  visitors: number;
  set_aside: number;
  order_lines: number;
  out_of_reach: string[];
}
