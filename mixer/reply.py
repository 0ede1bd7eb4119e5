"""The reply to a recommendation request, as it is sent."""

from enum import StrEnum
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from tinyrec.rules.kinds import Pin
from tinyrec.serving.http_messages import ErrorBody
from tinyrec.serving.routes import defined_as

PINNED = "pinned"
"""The source of an item that a rule has put in the list."""

_Detail = Annotated[str | None, Meta(description="With details.")]
_Price = Annotated[float | None, Meta(description="With details, in the reply's currency.")]


class Origin(Struct, frozen=True, gc=False):
    """With explain: the item that led to this one."""

    itemid: str
    shopid: str


class Recommendation(Struct, gc=False, omit_defaults=True):
    itemid: str
    shopid: str
    degree: Annotated[int | None, Meta(description="Null unless the source is item or user.")]
    source: Annotated[str, defined_as("SourceName")]
    score: Annotated[float | None, Meta(description="The source's own, or a boosted degree.")] = (
        None
    )
    reason: Annotated[str | None, Meta(description="With explain.")] = None
    because: Origin | None = None
    title: _Detail | UnsetType = UNSET
    picture: _Detail | UnsetType = UNSET
    link: _Detail | UnsetType = UNSET
    price: _Price | UnsetType = UNSET
    old_price: _Price | UnsetType = UNSET
    brand: _Detail | UnsetType = UNSET
    category: Annotated[str | None, Meta(description="With details: its first.")] | UnsetType = (
        UNSET
    )
    attributes: Annotated[
        dict[str, str | float | bool] | None,
        Meta(description="With details: those that are public, if it has any."),
    ] = None


class Tracking(Struct, frozen=True, gc=False):
    """With slot: what the page's events should echo."""

    request_id: str
    slot: str
    strategy: str
    experiment: str | None
    variant: str | None


class Reply(Struct, gc=False, omit_defaults=True):
    items: list[Recommendation]
    degraded: Annotated[
        list[str],
        Meta(
            description="What failed: a recall service, `history`, or stale `rules` or `catalog`."
        ),
    ]
    notes: Annotated[
        list[str] | None, Meta(description="With explain: why the list is short, or was filled.")
    ] = None
    tracking: Tracking | None = None
    currency: Annotated[str | None, Meta(description="With details, if it is known.")] = None


class SlotReply(Reply):
    """One slot of a page. If it has an error, it has no items."""

    error: ErrorBody | None = None


class PageReply(Struct, gc=False):
    slots: Annotated[dict[str, SlotReply], Meta(description="By key, or else by name.")]


class Cause(StrEnum):
    """Why an item is left out. It is the first of these that applies."""

    HIDDEN = "hidden"
    EXCLUDE = "exclude"
    CART = "cart"
    REQUESTED = "requested"
    CLICKED = "clicked"
    TAKEN = "taken"
    MIN_DEGREE = "min_degree"
    UNAVAILABLE = "unavailable"
    NOT_IN_CATALOG = "not_in_catalog"
    CATEGORY = "category"
    FILTER = "filter"
    VARIANT = "variant"
    CAP = "cap"
    NO_ROOM = "no_room"
    """For a pin, whose position and all after it are taken or are past the limit."""


class TracedItem(Struct, frozen=True, gc=False):
    item: Recommendation
    position: Annotated[int | None, Meta(description="In the reply, from whichever list.")]
    left_out: Cause | None


class TracedPin(TracedItem, frozen=True, gc=False):
    pin: Pin


class Trace(Reply, kw_only=True):
    """A reply with each source's list, and what became of the items in it."""

    lists: dict[str, list[TracedItem]]
    pins: list[TracedPin]
