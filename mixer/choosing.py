"""The list for a request with options or rules: the pins, and each source in turn around them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import repeat

from hbase_schema.rows import NO_SHOP
from mixer.offers import PINNED, SHOP_POPULAR, Offer, offers_of
from mixer.request import Request
from protos.columns_pb2 import ColumnResult, Columns
from tinyrec.ranking.lists import DEGREE, POPULAR, SESSION
from tinyrec.serving.arguments import invalid

Lists = Mapping[str, ColumnResult]
"""By source, in the order of their use."""
Name = tuple[str, str]
"""A shop and an item."""


class Cause(StrEnum):
    """Why an item is left out. It is the first of these that applies."""

    HIDDEN = "hidden"
    EXCLUDE = "exclude"
    REQUESTED = "requested"
    CLICKED = "clicked"
    MIN_DEGREE = "min_degree"
    CATEGORY = "category"
    CAP = "cap"


@dataclass
class Chosen:
    offers: list[Offer] = field(default_factory=list)
    left_out: dict[tuple[str, Name], Cause] = field(default_factory=dict)
    """By source and item, up to where the list was full."""
    used_up: list[str] = field(default_factory=list)
    """The sources that ended before it was."""


def choose(
    request: Request,
    lists: Lists,
    clicked: Columns | None = None,
    in_category: Callable[[str], bool] | None = None,
) -> Chosen:
    """`clicked` are the user's stored items, and `in_category` tests an itemid."""
    options, rules = request.options, request.rules
    has_more_to_do = options.exclude or options.fill or options.explain or request.slot
    if options.strategy != DEGREE and rules.only_hides and not has_more_to_do:
        return _less_the_hidden(request, lists)
    _check_shops(request, lists)
    unwanted = _unwanted(request, clicked)
    chosen, pins = Chosen(), _pins(request, unwanted)
    listed = {(pin.shopid, pin.itemid) for pin in pins.values()}
    of_shop, cap = Counter(shopid for shopid, _ in listed), rules.cap
    room = request.limit - len(pins)
    for source, result in lists.items():
        if source in (SHOP_POPULAR, POPULAR) and options.strategy != POPULAR:
            listed |= request.looked_at  # a fill has nothing to say for these
        if len(chosen.offers) == room:
            break
        hidden = rules.hidden.places_in(result.items) if rules.hidden else ()
        for place, offer in enumerate(offers_of(source, result.items)):
            name = offer.shopid, offer.itemid
            if place in hidden:
                chosen.left_out[source, name] = Cause.HIDDEN
            elif name in unwanted:
                chosen.left_out[source, name] = unwanted[name]
            elif offer.degree and offer.degree < request.min_degree:
                chosen.left_out[source, name] = Cause.MIN_DEGREE
            elif name in listed:
                continue
            elif in_category and not in_category(offer.itemid):
                chosen.left_out[source, name] = Cause.CATEGORY
            elif cap and of_shop[offer.shopid] >= cap:
                chosen.left_out[source, name] = Cause.CAP
            else:
                listed.add(name)
                chosen.offers.append(offer)
                if cap:
                    of_shop[offer.shopid] += 1
                if len(chosen.offers) == room:
                    break
        else:
            chosen.used_up.append(source)
    for position, pin in pins.items():
        chosen.offers.insert(position - 1, pin)
    return chosen


def _less_the_hidden(request: Request, lists: Lists) -> Chosen:
    """The same as the long way, for one list and nothing else to do."""
    [(source, result)] = lists.items()
    columns, limit, hidden = result.items, request.limit, request.rules.hidden
    shopids, itemids, scores = columns.shopids[:], columns.itemids[:], columns.scores[:]
    if hidden:
        is_new = source == SESSION  # few visits come twice
        for place in hidden.places(shopids, itemids) if is_new else hidden.places_in(columns):
            del shopids[place], itemids[place], scores[place]
    offers = list(map(Offer, itemids, shopids, repeat(None, limit), repeat(source), scores))
    return Chosen(offers, {}, [source] if len(offers) < limit else [])


def _unwanted(request: Request, clicked: Columns | None) -> dict[Name, Cause]:
    unwanted: dict[Name, Cause] = {}
    if request.rules.drops_clicked:
        stored = zip(clicked.shopids, clicked.itemids, strict=True) if clicked else ()
        unwanted |= dict.fromkeys([*stored, *request.looked_at], Cause.CLICKED)
    if request.slot:
        unwanted[request.item] = Cause.REQUESTED
    return unwanted | {item.with_shop: Cause.EXCLUDE for item in request.options.exclude}


def _pins(request: Request, unwanted: Mapping[Name, Cause]) -> dict[int, Offer]:
    """By position, ascending. A pin whose position is taken gets the next one that is free."""
    hidden, placed, seen = request.rules.hidden, {}, {request.item, *unwanted}
    for pin in request.rules.pins(request.item):
        name = pin.shopid, pin.itemid
        if name in seen or (hidden and hidden.holds(*name)):
            continue
        seen.add(name)
        free = (n for n in range(pin.position, request.limit + 1) if n not in placed)
        if position := next(free, None):
            placed[position] = Offer(pin.itemid, pin.shopid, None, PINNED)
    return dict(sorted(placed.items()))


def _check_shops(request: Request, lists: Lists) -> None:
    """Or the item that was meant would be listed, and nothing would say so."""
    lacks_shop = request.itemid and not request.shopid
    if not all(item.shopid for item in request.options.exclude):
        fault = "exclude must be SHOP:ITEM"
    elif lacks_shop and (request.slot or request.rules.drops_clicked):
        fault = "itemid needs a shopid"
    elif request.rules.drops_clicked and not all(i.shopid for i, _ in request.options.recent):
        fault = "recent must be SHOP:ITEM"
    else:
        return
    if any(shopid != NO_SHOP for result in lists.values() for shopid in result.items.shopids):
        raise invalid(f"this data has shops, so {fault}")
