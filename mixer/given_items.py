"""Putting a request's own items in order, as for a category or a search result. None is dropped."""

import math
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from msgspec import structs

from mixer import learned_lists
from mixer.filters import Filters, ShopAndItem
from mixer.gather import SourceList
from mixer.groups import Groups
from mixer.reply import PINNED, Cause, Recommendation
from mixer.request import Request
from mixer.source import Drawing, Lookup, Source, Strategy
from mixer.sources.for_you import STRATEGY as FOR_YOU
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import StrategyQuery

if TYPE_CHECKING:
    from tinyrec.catalog.selection import Selection

_SHOWN, _LEFT_OUT, _UNKNOWN = range(3)
"""The three parts of the order."""
_Listed = tuple[int, int, Recommendation]
"""The turn of the first source that has an item, its rank there, and the item."""


def _query(lookup: Lookup) -> StrategyQuery:
    request = lookup.request
    query = learned_lists.query_of(FOR_YOU.name, lookup, FOR_YOU.parameters)
    shopids, itemids = zip(*request.items, strict=True)
    query.candidates.shopids.extend(shopids)
    query.candidates.itemids.extend(itemids)
    return query


_SCORED = replace(FOR_YOU.sources[0], needs=lambda request: request.items, fetch=_query)
GIVEN = Source(
    name="given",
    title="As given",
    measure="no score",
    # It always answers, so that a page keeps the shop's order while a service is down.
    fetch=lambda _: ColumnResult(),
    reason=lambda _: learned_lists.NO_OTHER_REASON,
    why_short=lambda *_: "",
)


@cache
def for_ranking(strategy: Strategy) -> Strategy:
    """Its own sources, and then a score from `for_you` for every item."""
    strategy = replace(strategy, needs_history=FOR_YOU.needs_history, reads_user_row=True)
    if strategy.name == FOR_YOU.name:
        return replace(strategy, sources=(_SCORED,), fill=(GIVEN,))
    return replace(strategy, fill=(_SCORED, GIVEN))


def as_given(request: Request) -> Request:
    """A slot that is off asks for no scores."""
    if not request.assignment.shows_nothing:
        return request
    return structs.replace(request, strategy=replace(request.strategy, sources=(), fill=(GIVEN,)))


def within_items(request: Request, selection: "Selection | None") -> "Selection | None":
    """So that a list which is made from the catalog or the sales has room for all of them."""
    strategy = request.strategy
    if not (selection and request.items and (strategy.needs_catalog or strategy.needs_sales)):
        return selection
    names = [item.with_shop for item in request.items]
    return selection.of_rows(selection.catalog.rows_of(*zip(*names, strict=True)))


def in_order(
    request: Request, groups: Groups, lists: list[SourceList], filters: Filters
) -> tuple[list[int], list[Recommendation]]:
    """The wanted part of the order: each item's place in the request, and the item."""
    names = groups.given
    items = [Recommendation(itemid, shopid, None, GIVEN.name) for shopid, itemid in names]
    order, catalog = list(range(len(names))), filters.catalog
    verdicts: list[tuple[Cause | None, float]] = [(None, 1.0)] * len(names)
    if catalog and names:
        verdicts = catalog.judge_all([*names, *groups.heads])[: len(names)]
    if not request.assignment.shows_nothing:
        listed = _listed(request, groups, lists, filters)
        keys = [
            _key(item, listed.get(name), *verdict, filters)
            for name, item, verdict in zip(names, items, verdicts, strict=True)
        ]
        order.sort(key=keys.__getitem__)
        if not request.rules.only_hides:
            _move_pins(order, items, request, filters)
    order = order[request.offset : request.offset + request.limit]
    return order, [items[place] for place in order]


def _key(
    item: Recommendation,
    listed: _Listed | None,
    objection: Cause | None,
    factor: float,
    filters: Filters,
) -> tuple[float, ...]:
    """Where an item goes. It also takes on its source and its score.

    The sources' items come first, list by list, and then others of the catalog. What a list would
    leave out follows, and the items that nothing knows come last. Ties keep the request's order.
    """
    name, catalog = (item.shopid, item.itemid), filters.catalog
    if listed:
        turn, rank, found = listed
        item.source, item.degree, item.score = found.source, found.degree, found.score
        key: tuple[float, ...] = turn, -factor * (found.degree or found.score or 0), rank
    elif catalog and catalog.rows[name]:
        key = math.inf, -factor
    else:
        return (_UNKNOWN,)
    if catalog and factor != 1:
        catalog.factors[item.source, name] = factor
    if cause := filters.ban_on(name) or objection:
        filters.left_out[item.source, name] = cause
    return _LEFT_OUT if cause else _SHOWN, *key


def _listed(
    request: Request, groups: Groups, lists: list[SourceList], filters: Filters
) -> dict[ShopAndItem, _Listed]:
    listed: dict[ShopAndItem, _Listed] = {}
    for turn, found in enumerate(lists):
        if catalog := filters.catalog:
            if (draw := found.source.draw) and (within := within_items(request, catalog.selection)):
                found.result = draw(Drawing(request, within, len(request.items), found.result))
            catalog.name_as_judged(found)
        # Chances and units add up, and likeness does not.
        adds_up = found.source is _SCORED or request.strategy.needs_sales
        found.result = groups.in_place_of_variants(found.result, adds_up)
        for rank, item in enumerate(found.items()):
            listed.setdefault((item.shopid, item.itemid), (turn, rank, item))
    return listed


def _move_pins(
    order: list[int], items: list[Recommendation], request: Request, filters: Filters
) -> None:
    """A pin moves an item that is given, and adds none."""
    places = {(items[place].shopid, items[place].itemid): place for place in reversed(order)}
    left_out, moved = {name for _, name in filters.left_out}, dict[int, int]()
    for pin in request.rules.pins(request.item):
        name = pin.shopid, pin.itemid
        name = filters.catalog.product_of(name) if filters.catalog else name
        if name in places and name not in left_out:
            position = next(n for n in range(pin.position, 1 << 30) if n not in moved)
            order.remove(moved.setdefault(position, places.pop(name)))
    for position, place in sorted(moved.items()):
        order.insert(position - 1, place)
        items[place] = Recommendation(items[place].itemid, items[place].shopid, None, PINNED)
