"""The shapes of requests and replies. They are plain dicts.

scripts/clients writes this from the OpenAPI document. Do not edit it.
"""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Literal

if sys.version_info >= (3, 11):
    from typing import NotRequired, TypedDict
else:
    from typing_extensions import NotRequired, TypedDict


class SentItem(TypedDict):
    """An item of an event. Its quantity and amount count in orders and payments."""

    itemid: str
    shopid: NotRequired[str | None]
    quantity: NotRequired[int | None]
    amount: NotRequired[Decimal | str | float | None]


class SentEvent(TypedDict):
    """An event. It has `items`, or the fields of its one item."""

    itemid: NotRequired[str | None]
    shopid: NotRequired[str | None]
    quantity: NotRequired[int | None]
    amount: NotRequired[Decimal | str | float | None]
    type: Literal["assignment", "cart", "click", "impression", "login", "order", "payment", "view"]
    id: NotRequired[str | None]
    """An event that is sent twice counts once by it."""
    time: NotRequired[datetime | str | float | None]
    """Epoch time or an ISO date. By default, now."""
    userid: NotRequired[str | None]
    user_token: NotRequired[str | None]
    """A page's userid is left out without it."""
    visitorid: NotRequired[str | None]
    platform: NotRequired[str | None]
    slot: NotRequired[str | None]
    strategy: NotRequired[str | None]
    experiment: NotRequired[str | None]
    variant: NotRequired[str | None]
    request_id: NotRequired[str | None]
    order_id: NotRequired[str | None]
    items: NotRequired[Sequence[SentItem] | None]


StrategyName = Literal[
    "degree",
    "session",
    "popular",
    "for_you",
    "bought_together",
    "viewed_then_bought",
    "buy_again",
    "trending",
    "bestsellers",
    "new",
    "recently_viewed",
    "similar",
]


class PageSlot(TypedDict):
    """A slot of a page, with parameters in place of the page's."""

    slot: str
    """Its name."""
    key: NotRequired[str | None]
    """Its key in the reply, for a slot that a page has twice. By default, its name."""
    itemid: NotRequired[str | None]
    """The item on the page. `degree` needs this, a userid or both."""
    shopid: NotRequired[str | None]
    """The item's shop. An itemid needs it, unless the data has no shops."""
    userid: NotRequired[str | None]
    """The customer, whose history is used."""
    visitorid: NotRequired[str | None]
    """The tracker's id of the browser. Without a userid, its own history is used. An experiment
    splits people by it.
    """
    user_token: NotRequired[str | None]
    """The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names a userid without
    it is answered as a stranger.
    """
    limit: NotRequired[int | None]
    """The most items to list."""
    min_degree: NotRequired[int | None]
    """The lowest degree that `degree` lists."""
    period: NotRequired[Literal["day", "week", "month"] | None]
    """Over which `bestsellers` counts."""
    recent: NotRequired[list[str] | None]
    """The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place of the
    history. A shop's own colon or backslash follows a backslash. The last 50 count.
    """
    recent_event: NotRequired[list[str] | None]
    """One for each recent, or none: an event that the build has a weight for, or empty for a
    click.
    """
    exclude: NotRequired[list[str] | None]
    """Items never to list, as SHOP:ITEM."""
    cart: NotRequired[list[str] | None]
    """The cart, as SHOP:ITEM. Its items and their variants are left out. `bought_together` and
    `for_you` go by the last 40.
    """
    repeats: NotRequired[bool | None]
    """Let `for_you` list what the person has just seen or has bought."""
    filter: NotRequired[str | None]
    """List only what passes, such as `price < 5 AND category = item.category`."""
    boost: NotRequired[list[str] | None]
    """FACTOR:FILTER multiplies the score of what passes. Up to 10."""
    cap: NotRequired[list[str] | None]
    """N:FIELD lists at most N items with one value. Up to 10."""
    fill: NotRequired[bool | None]
    """Top up a short list with popular items, and then with the newest."""
    details: NotRequired[bool | None]
    """Add titles, pictures, links, prices, brands and categories."""
    explain: NotRequired[bool | None]
    """Add a reason to each item, and notes on a short list."""


class ItemUpdate(TypedDict):
    item: str | int
    shop: NotRequired[str | int | None]
    """With none, it holds in every shop."""
    title: NotRequired[str | None]
    picture: NotRequired[str | None]
    link: NotRequired[str | None]
    description: NotRequired[str | None]
    brand: NotRequired[str | None]
    group: NotRequired[str | int | None]
    category: NotRequired[Sequence[str | int] | str | int | None]
    tags: NotRequired[Sequence[str | int] | str | int | None]
    price: NotRequired[Decimal | str | float | None]
    old_price: NotRequired[Decimal | str | float | None]
    sale_price: NotRequired[Decimal | str | float | None]
    stock: NotRequired[int | None]
    available: NotRequired[bool | None]
    added: NotRequired[datetime | str | int]
    """An ISO date or time, or seconds."""
    attributes: NotRequired[Mapping[str, str | float | bool | None]]
    """One that the catalog has already may stand beside the fields too."""


class Accepted(TypedDict):
    accepted: int


SourceName = Literal[
    "item",
    "user",
    "shop_popular",
    "popular",
    "new",
    "session",
    "for_you",
    "bought_together",
    "cart",
    "viewed_then_bought",
    "buy_again",
    "trending",
    "bestsellers",
    "new_elsewhere",
    "recently_viewed",
    "similar",
    "pinned",
    "given",
]


class Origin(TypedDict):
    """With explain: the item that led to this one."""

    itemid: str
    shopid: str


class Recommendation(TypedDict):
    itemid: str
    shopid: str
    degree: int | None
    """Null unless the source is item or user."""
    source: SourceName
    score: NotRequired[float | None]
    """The source's own, or a boosted degree."""
    reason: NotRequired[str | None]
    """With explain."""
    because: NotRequired[Origin | None]
    title: NotRequired[str | None]
    """With details."""
    picture: NotRequired[str | None]
    """With details."""
    link: NotRequired[str | None]
    """With details."""
    price: NotRequired[float | None]
    """With details, in the reply's currency."""
    old_price: NotRequired[float | None]
    """With details, in the reply's currency."""
    brand: NotRequired[str | None]
    """With details."""
    category: NotRequired[str | None]
    """With details: its first."""
    attributes: NotRequired[dict[str, str | float | bool] | None]
    """With details: those that are public, if it has any."""


class Tracking(TypedDict):
    """With slot: what the page's events should echo."""

    request_id: str
    slot: str
    strategy: str
    experiment: str | None
    variant: str | None


class Reply(TypedDict):
    items: list[Recommendation]
    degraded: list[str]
    """What failed: a recall service, `history`, or stale `rules` or `catalog`."""
    notes: NotRequired[list[str] | None]
    """With explain: why the list is short, or was filled."""
    tracking: NotRequired[Tracking | None]
    currency: NotRequired[str | None]
    """With details, if it is known."""


Code = Literal[
    "body_too_large",
    "forbidden",
    "internal_server_error",
    "invalid_argument",
    "method_not_allowed",
    "not_built",
    "not_found",
    "overloaded",
    "rate_limited",
    "unauthenticated",
    "unavailable",
    "unsupported_encoding",
    "url_too_long",
]


class ErrorBody(TypedDict):
    code: Code
    message: str


class SlotReply(TypedDict):
    """One slot of a page. If it has an error, it has no items."""

    items: list[Recommendation]
    degraded: list[str]
    """What failed: a recall service, `history`, or stale `rules` or `catalog`."""
    notes: NotRequired[list[str] | None]
    """With explain: why the list is short, or was filled."""
    tracking: NotRequired[Tracking | None]
    currency: NotRequired[str | None]
    """With details, if it is known."""
    error: NotRequired[ErrorBody | None]


class PageReply(TypedDict):
    slots: dict[str, SlotReply]
    """By key, or else by name."""


class StoredItems(TypedDict):
    added: int
    changed: int
    items: int


class RankedItem(TypedDict):
    rank: int
    itemid: str
    sold: int


class Top(TypedDict):
    items: list[RankedItem]
    as_of: str


class RankPage(TypedDict):
    items: list[RankedItem]
    as_of: str
    total: int


class Subcategory(TypedDict):
    category: str
    label: str
    children: int


class CategoryList(TypedDict):
    categories: list[Subcategory]
    total: int


class Place(TypedDict):
    category: str
    rank: int
    label: str


class ItemSales(TypedDict):
    day: int
    week: int
    month: int
    lifetime: int
    ranks: list[Place]


class Contact(TypedDict):
    user_id: str
    screen_name: str
    description: str
    tweet: str
    """The latest between the two, of the type asked for."""
    score: float
    """The product of the next three, to five places."""
    interaction_score: float
    """log(1 + 2 replies + retweets)"""
    hashtag_score: float
    """1 + log(max(same_tag_count - 9, 1))"""
    keywords_score: float
    """1 + log(1 + both kinds of matches)"""
    replies: int
    retweets: int
    same_tag_count: int
    """Both users' uses of their shared hashtags."""
    phrase_matches: int
    hashtag_matches: int


class Contacts(TypedDict):
    contacts: list[Contact]


class ReportRow(TypedDict):
    """It has the names in `by`, null where the events had none. A rate of nothing is null."""

    views: int
    """Pages"""
    impressions: int
    """Slots shown"""
    delivered: int
    """Items in them"""
    clicks: int
    """Recommended items clicked"""
    orders: int
    """Order lines credited to a click"""
    payments: int
    """Those of them that are paid"""
    revenue: float
    """Their paid amounts, less refunds"""
    item_ctr: float | None
    """clicks / delivered"""
    impression_ctr: float | None
    """clicks / impressions"""
    display_rate: float | None
    """impressions / views"""
    order_rate: float | None
    """orders / clicks"""
    payment_rate: float | None
    """payments / clicks"""
    carts: int
    """Items put in a cart that are credited to a click"""
    cart_rate: float | None
    """carts / clicks"""
    minute: NotRequired[str | None]
    hour: NotRequired[str | None]
    day: NotRequired[str | None]
    channel: NotRequired[str | None]
    platform: NotRequired[str | None]
    slot: NotRequired[str | None]
    strategy: NotRequired[str | None]
    experiment: NotRequired[str | None]
    variant: NotRequired[str | None]


class TrafficReport(TypedDict):
    rows: list[ReportRow]
    simulated: bool
    """Whether they include the demo's made-up shoppers"""


class LiveReport(TypedDict):
    rows: list[ReportRow]
    now: float
    source: Literal["database", "redis"]


class Measure(TypedDict):
    """A metric in one variant. The control has only a mean.

    The interval is null if the control cannot be told from zero, or if all people are alike.
    """

    mean: float | None
    lift: float | None
    interval: list[float] | None
    p_value: float | None


class LiveStanding(TypedDict):
    name: str
    users: int
    planned_share: float
    figures: dict[str, float]
    metrics: dict[str, Measure]
    mean: float | None
    lift: float | None
    interval: list[float] | None
    p_value: float | None


class Standing(TypedDict):
    name: str
    users: int
    mean: float | None
    lift: float | None
    interval: list[float] | None
    p_value: float | None


class ExperimentDay(TypedDict):
    day: str
    variants: list[Standing]


class LiveResults(TypedDict):
    variants: list[LiveStanding]
    sample_ratio_p: float | None
    verdict: str
    outcome: Literal[
        "clicks_only", "no_gain", "sells_less", "too_few", "undecided", "uneven_split", "winner"
    ]
    winner: str | None
    users_needed: int | None
    min_lift: float
    name: str
    slot: str
    metric: str
    started_at: str
    stopped_at: str | None
    promoted: str | None
    as_of: str | None
    notes: list[str]
    history: list[ExperimentDay]
    simulated: bool
    awaits_orders: bool


class ShownAction(TypedDict):
    time: str | None
    kind: str
    shopid: str
    itemid: str


class ShownLine(TypedDict):
    time: str
    order: str
    shopid: str
    itemid: str
    quantity: int
    price: str | None
    cancelled: bool


class EventItem(TypedDict):
    itemid: str
    shopid: NotRequired[str]
    quantity: NotRequired[int]
    amount: NotRequired[str | None]


class Event(TypedDict):
    """What is not known is empty."""

    id: str
    time: float
    type: Literal["assignment", "cart", "click", "impression", "login", "order", "payment", "view"]
    userid: NotRequired[str]
    visitorid: NotRequired[str]
    platform: NotRequired[str]
    slot: NotRequired[str]
    strategy: NotRequired[str]
    experiment: NotRequired[str]
    variant: NotRequired[str]
    request_id: NotRequired[str]
    order_id: NotRequired[str]
    items: NotRequired[list[EventItem]]
    via_http: NotRequired[bool]
    undated: NotRequired[bool]
    set_aside: NotRequired[
        list[
            Literal[
                "build_limit",
                "experiment_limit",
                "name_limit",
                "no_receipt",
                "no_user_token",
                "robot",
            ]
        ]
    ]


class Enrolment(TypedDict):
    experiment: str
    variant: str


class MostClicked(TypedDict):
    shopid: str
    itemid: str
    clicks: int


class Traces(TypedDict):
    """All that is held about a person."""

    id: str
    history: list[ShownAction]
    visitors: list[str]
    orders: list[ShownLine]
    events: list[Event]
    experiments: list[Enrolment]
    most_clicked: dict[str, list[MostClicked]]
    purchases: dict[str, list[ShownAction]]
    forgotten_at: str | None


class Forgotten(TypedDict):
    """What was erased."""

    events: int
    visitors: int
    set_aside: int
    order_lines: int
    out_of_reach: list[str]
