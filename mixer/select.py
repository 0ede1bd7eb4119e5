"""The third step: the page. It has the pins, and each source's items in turn around them."""

from collections import Counter

from msgspec import Struct

from mixer.filters import Filters
from mixer.gather import SourceList
from mixer.reply import PINNED, Cause, Recommendation
from mixer.request import Request


class Page(Struct, frozen=True, gc=False):
    items: list[Recommendation]
    used_up: list[SourceList]
    """The lists that ended before the page was full."""

    def used_up_one_cut_at(self, length: int) -> bool:
        """Whether a longer list may add to the page. Lists by degree always come whole."""
        return any(len(found.result.items.scores) >= length for found in self.used_up)


def select(request: Request, lists: list[SourceList], filters: Filters) -> Page:
    pins = None if request.rules.only_hides else _pins(request, filters)
    items, used_up = list(pins.values()) if pins else [], []
    for found in lists:
        if len(items) == request.limit:
            break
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
    """Add a list's items until the page is full, with no item twice and no shop over its cap."""
    listed = {(item.shopid, item.itemid) for item in items}
    if found.source.skips_looked_at:
        listed.update(request.looked_at)
    cap = request.rules.cap
    of_shop = Counter(item.shopid for item in items) if cap else None
    for item in filters.passing(found, listed):
        if of_shop is not None:
            if of_shop[item.shopid] >= cap:
                filters.left_out[item.source, (item.shopid, item.itemid)] = Cause.CAP
                continue
            of_shop[item.shopid] += 1
        items.append(item)
        if len(items) == request.limit:
            return


def _pins(request: Request, filters: Filters) -> dict[int, Recommendation]:
    """By position, ascending. A pin whose position is taken gets the next one that is free."""
    placed: dict[int, Recommendation] = {}
    seen: set[tuple[str, str]] = {request.item}
    for pin in request.rules.pins(request.item):
        name = pin.shopid, pin.itemid
        if name in seen or filters.ban_on(name):
            continue
        seen.add(name)
        free = (n for n in range(pin.position, request.limit + 1) if n not in placed)
        if position := next(free, None):
            placed[position] = Recommendation(pin.itemid, pin.shopid, None, PINNED)
    return dict(sorted(placed.items()))
