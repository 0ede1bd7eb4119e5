"""An event of live traffic, in the plain form in which it is logged and stored."""

from decimal import Decimal
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from hbase_schema.rows import NO_SHOP, userid_of_visitor
from tinyrec.readers.quantities import MAX_QUANTITY
from tinyrec.readers.values import MAX_ID_BYTES

MAX_ITEMS = 500
MAX_AMOUNT = 10**11

EventType = Literal[
    "view", "impression", "click", "cart", "order", "payment", "login", "assignment"
]
TYPES: tuple[EventType, ...] = get_args(EventType)
OF_MONEY = ("order", "payment")
Reason = Literal[
    "robot", "no_user_token", "no_receipt", "experiment_limit", "build_limit", "name_limit"
]
"""Why the collector set aside a page's event, or a part of it."""

_Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)]
_OptionalId = Annotated[str, Meta(max_length=MAX_ID_BYTES)]


class EventItem(Struct, frozen=True, gc=False, omit_defaults=True):
    itemid: _Id
    shopid: _Id = NO_SHOP
    quantity: Annotated[int, Meta(ge=-MAX_QUANTITY, le=MAX_QUANTITY)] = 1
    amount: Decimal | None = None


class Event(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is not known is empty."""

    id: _Id
    time: Annotated[float, Meta(ge=0, lt=4_102_444_800)]
    type: EventType
    userid: _OptionalId = ""
    visitorid: _OptionalId = ""
    platform: _OptionalId = ""
    slot: _OptionalId = ""
    strategy: _OptionalId = ""
    experiment: _OptionalId = ""
    variant: _OptionalId = ""
    request_id: _OptionalId = ""
    order_id: _OptionalId = ""
    items: Annotated[tuple[EventItem, ...], Meta(max_length=MAX_ITEMS)] = ()
    via_http: bool = False
    undated: bool = False
    set_aside: tuple[Reason, ...] = ()


def time_of(event: Event) -> int:
    """In microseconds."""
    return round(event.time * 1_000_000)


def person_of(event: Event) -> str:
    """Its user, or else its visitor as a build names one. It is empty for nobody."""
    return event.userid or (event.visitorid and userid_of_visitor(event.visitorid))


def is_return(item: EventItem) -> bool:
    return item.quantity < 0 or (item.amount or 0) < 0


def fault_of(event: Event) -> str:
    """What makes an event unusable, though each of its fields can be read."""
    if event.type in ("view", "impression", "login"):
        return ""
    if event.type == "assignment":
        return (
            "" if event.experiment and event.variant else "assignment lacks experiment or variant"
        )
    if not event.items:
        return f"{event.type} has no items"
    if event.type in ("click", "cart"):
        return ""
    if not event.order_id:
        return f"{event.type} has no order_id"
    for item in event.items:
        if item.amount is None:
            if event.type == "payment":
                return "payment has a line with no amount"
        elif not (item.amount.is_finite() and item.amount.copy_abs() <= MAX_AMOUNT):
            return f"amount is beyond {MAX_AMOUNT:,}"
        elif event.type == "payment" and item.quantity < 0 < item.amount:
            return "payment has a negative quantity, so its amount must be negative too"
    return ""
