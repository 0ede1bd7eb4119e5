"""Explanations in words: why each item is listed, and why there are no more."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hbase_schema.rows import NO_SHOP
from mixer.filters import LeftOut
from mixer.gather import Gathered, SourceList
from mixer.reply import PINNED, Cause, Origin, Recommendation
from mixer.request import Request
from mixer.source import ListedItem, counted
from protos.recall_pb2 import Reason
from tinyrec.ids import Item
from tinyrec.ranking.lists import DEEPEST_LIST, HISTORY, LIST_LENGTH

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog

_NO_HISTORY = "The database did not answer in time, so the tracked history is missing."
_LEFT_OUT = {
    Cause.MIN_DEGREE: "min_degree={min_degree} left out {items}.",
    Cause.EXCLUDE: "exclude left out {items}.",
    Cause.CART: "The cart has {items}.",
    Cause.REQUESTED: "A slot never lists the requested item.",
    Cause.HIDDEN: "The rules hide {items}.",
    Cause.CLICKED: "A rule dropped {items} that this person has viewed, put in a cart or bought.",
    Cause.TAKEN: "Other lists have taken {items}.",
    Cause.CATEGORY: "A rule left out {items} of other categories.",
    Cause.UNAVAILABLE: "Stock left out {items}.",
    Cause.NOT_IN_CATALOG: "The catalog lacks {items}, and hides such items.",
    Cause.FILTER: "The filter left out {items}.",
    Cause.VARIANT: "A list has one variant of a product, which left out {items}.",
    Cause.CAP: "{cap} left out {items}.",
}


def add_reasons(
    request: Request,
    lists: list[SourceList],
    items: Iterable[Recommendation],
    catalog: "Catalog | None",
) -> None:
    sources = {found.source.name: found.source for found in lists}
    reasons = {
        (found.source.name, shopid, itemid): reason
        for found in lists
        for columns in [found.result.items]
        for shopid, itemid, reason in zip(
            columns.shopids, columns.itemids, columns.reasons, strict=False
        )
    }
    for item in items:
        if item.source == PINNED:
            item.reason = "Picked by the shop."
            continue
        source = sources[item.source]
        given = reasons.get((item.source, item.shopid, item.itemid)) or Reason()
        origin = Item(given.shopid, given.itemid) if given.itemid else None
        if source.origin:
            origin = source.origin(request)
        name = _name_of(origin, catalog) if origin else ""
        item.reason = source.reason(ListedItem(request, item, name, given.kind))
        item.because = origin and Origin(origin.itemid, origin.shopid)


def _name_of(item: Item, catalog: "Catalog | None") -> str:
    title = catalog.shown(catalog.row_of(*item)).title if catalog else ""
    return title or (item.itemid if item.shopid == NO_SHOP else str(item))


def notes_on(
    request: Request, gathered: Gathered, left_out: LeftOut, items: list[Recommendation]
) -> list[str]:
    """What went wrong, and why the strategy's own sources left the page short, if they did."""
    if request.assignment.shows_nothing:
        variant = request.assignment.variant
        return [f"The variant {variant} is off." if variant else "The slot is off."]
    notes = [
        _NO_HISTORY if name == HISTORY else f"{name} failed, so its list is missing."
        for name in gathered.degraded
    ]
    if request.lacks_user_token:
        notes.append("The userid is not used, since it has no valid user_token.")
    if request.items:
        causes = Counter(left_out.values())
        return notes + [f"{counted(n, 'item')} went down as `{why}`." for why, n in causes.items()]
    fills = {found.source.name for found in gathered.lists if found.is_fill}
    own = {(item.shopid, item.itemid) for item in items if item.source not in fills}
    if len(own) < request.limit:
        notes += [_why_short(request, found) for found in gathered.lists if not found.is_fill]
        by_item = {
            name: cause
            for (source, name), cause in left_out.items()
            if name not in own and source != PINNED
        }
        notes += _about_left_out(request, Counter(by_item.values()))
        notes += _about_fill(request, gathered.lists, len(items) - len(own), len(items))
    return notes


def _why_short(request: Request, found: SourceList) -> str:
    columns = found.result.items
    size, longest = len(columns.itemids), LIST_LENGTH if columns.degrees else DEEPEST_LIST
    if size >= longest and not found.source.draw:
        return f"The {found.source.name} list ends after its first {size} items."
    return found.source.why_short(request, found.result)


def _about_left_out(request: Request, counts: Counter[Cause]) -> Iterator[str]:
    for cause, note in _LEFT_OUT.items():
        if counts[cause]:
            items = counted(counts[cause], "item")
            cap = f"The cap of {request.rules.cap} for each shop"
            cap = "The caps" if request.criteria.caps else cap
            yield note.format(items=items, min_degree=request.min_degree, cap=cap)


def _about_fill(
    request: Request, lists: list[SourceList], filled: int, listed: int
) -> Iterator[str]:
    fills = [found for found in lists if found.is_fill]
    if not fills:
        return
    if not filled and (not_built := fills[0].result.not_built):
        yield f"fill added nothing: {not_built}."
    else:
        kind = "item" if any(one.source.draw for one in fills) else f"{fills[-1].source.name} item"
        ending = ", and there are no more" if listed < request.limit else ""
        yield f"fill added {counted(filled, kind)}{ending}."
