"""The third step: the page. It has the pins, and each source's items in turn around them."""

from collections import Counter

from msgspec import Struct

from hbase_schema.rows import NO_SHOP
from mixer.filters import Filters, ShopAndItem
from mixer.gather import SourceList
from mixer.reply import PINNED, Cause, Recommendation
from mixer.request import Request
from mixer.source import Drawing
from protos.columns_pb2 import ColumnResult
from tinyrec.ranking.lists import DEEPEST_LIST

_MOST_DRAWS = 12
_NOTHING = ColumnResult()


class Page(Struct, frozen=True, gc=False):
    items: list[Recommendation]
    used_up: list[SourceList]
    """The fetched lists that ended before the page was full."""

    def used_up_one_cut_at(self, length: int) -> bool:
        """Whether a longer list may add to the page. Lists by degree always come whole."""
        return any(len(found.result.items.scores) >= length for found in self.used_up)


def select(request: Request, lists: list[SourceList], filters: Filters) -> Page:
    pins = None if request.rules.only_hides else _pins(request, filters)
    items, used_up = list(pins.values()) if pins else [], []
    for found in lists:
        if len(items) == request.limit:
            found.result = _NOTHING if found.source.draw else found.result
        elif found.source.draw:
            _draw(items, found, lists, request, filters)
        else:
            takes_any = not (items or request.rules.cap)
            if takes_any and (first := filters.first_passing(found, request.limit)) is not None:
                items = first
            else:
                _add(items, found, request, filters)
            if len(items) < request.limit:
                used_up.append(found)
    if pins:  # they have held their room at the front, and now go to their places
        del items[: len(pins)]
        for position, pin in pins.items():
            items.insert(position - 1, pin)
    return Page(items, used_up)


def _add(
    items: list[Recommendation], found: SourceList, request: Request, filters: Filters
) -> None:
    """Add a list's items until the page is full, with no item twice and nothing over a cap."""
    listed = {(item.shopid, item.itemid) for item in items}
    if found.source.skips_looked_at:
        listed.update(request.looked_at)
    cap, catalog = request.rules.cap, filters.catalog
    of_shop = Counter(item.shopid for item in items) if cap else None
    for item in filters.passing(found, listed):
        name = item.shopid, item.itemid
        if of_shop is not None and of_shop[item.shopid] >= cap:
            filters.left_out[item.source, name] = Cause.CAP
        elif catalog and (cause := catalog.admit(name)):
            filters.left_out[item.source, name] = cause
        else:
            if of_shop is not None:
                of_shop[item.shopid] += 1
            items.append(item)
            if len(items) == request.limit:
                return


def _draw(
    items: list[Recommendation],
    found: SourceList,
    lists: list[SourceList],
    request: Request,
    filters: Filters,
) -> None:
    """Draw from the catalog until the page is full, each time less what it can no longer take."""
    fetched, found.result = found.result, ColumnResult()
    if not ((catalog := filters.catalog) and found.source.draw):
        return
    whole = catalog.selection
    if found.is_fill and whole.catalog.has_shared:
        # Where there are several shops, nothing says which of them has an item of every shop.
        shops = {request.shopid}.union(*(one.result.items.shopids for one in lists)) - {""}
        whole = (
            whole.without_shared() if len(shops) > 1 else whole.as_in(min(shops, default=NO_SHOP))
        )
    is_deep = request.criteria.boosts or request.trace
    selection, length = whole, DEEPEST_LIST if is_deep else request.limit + 10
    for _ in range(_MOST_DRAWS):
        drawn = found.source.draw(Drawing(request, selection, length, fetched))
        _add(items, SourceList(found.source, drawn, found.is_fill), request, filters)
        found.result.MergeFrom(drawn)
        if len(items) == request.limit or len(drawn.items.itemids) < length:
            return
        selection, length = catalog.narrowed(whole, items), DEEPEST_LIST


def _pins(request: Request, filters: Filters) -> dict[int, Recommendation]:
    """By position, ascending. A pin whose position is taken gets the next one that is free."""
    placed: dict[int, Recommendation] = {}
    seen, catalog = set[ShopAndItem](), filters.catalog
    for pin in request.rules.pins(request.item):
        if (name := filters.pinned_by(pin)) in seen:
            continue
        seen.add(name)
        cause = Cause.REQUESTED if name == request.item else filters.ban_on(name)
        cause = cause or (catalog.ban_on_pin(name) if catalog else None)
        free = (n for n in range(pin.position, request.limit + 1) if n not in placed)
        if not cause and (position := next(free, None)):
            placed[position] = Recommendation(name[1], name[0], None, PINNED)
            if catalog:
                catalog.admit(name, beats_caps=True)
        elif request.trace:
            filters.left_out[PINNED, name] = cause or Cause.NO_ROOM
    return dict(sorted(placed.items()))
