"""The list for a request with options: each source in turn, less what is not wanted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat

from msgspec import Struct

from hbase_schema.rows import NO_SHOP
from mixer.options import Item
from mixer.request import Request
from protos.columns_pb2 import ColumnResult, Columns
from ranking.lists import DEGREE, POPULAR, SESSION
from serving.arguments import invalid

SHOP_POPULAR = "shop_popular"


class Because(Struct, frozen=True, gc=False):
    itemid: str
    shopid: str


class Offer(Struct, frozen=True, gc=False, omit_defaults=True):
    itemid: str
    shopid: str
    degree: int | None
    source: str
    score: float | None = None
    reason: str | None = None
    because: Because | None = None


@dataclass
class Chosen:
    offers: list[Offer] = field(default_factory=list)
    excluded: set[tuple[str, str]] = field(default_factory=set)
    below_min_degree: set[tuple[str, str]] = field(default_factory=set)


def own_sources(request: Request) -> tuple[str, ...]:
    """Those of the strategy itself. Any other is a fill."""
    if request.options.strategy == POPULAR:
        return (SHOP_POPULAR if request.shopid else POPULAR,)
    return (SESSION,) if request.options.strategy == SESSION else ("item", "user")


def popular_lists(request: Request) -> Iterator[tuple[str, str, int]]:
    """The popular lists that a request needs: each one's source, shop and length."""
    options, shopid = request.options, request.shopid
    if options.strategy != POPULAR and not shopid and options.recent:
        shopid = options.recent[-1][0].shopid
    length = request.limit + len(options.exclude) + len(_looked_at(request))
    if shopid:
        yield SHOP_POPULAR, shopid, length
    if not shopid or options.fill:
        yield POPULAR, "", length


def choose(request: Request, lists: Mapping[str, ColumnResult]) -> Chosen:
    """`lists` are by source, in the order of their use."""
    options = request.options
    if options.strategy != DEGREE and not (options.exclude or options.fill):
        [(source, result)] = lists.items()
        return Chosen(list(_offers(source, result.items)))
    chosen, exclude = Chosen(), {item.with_shop for item in options.exclude}
    _check_shops(request, lists)
    listed: set[tuple[str, str]] = set()
    for source, result in lists.items():
        if source in (SHOP_POPULAR, POPULAR):
            listed |= _looked_at(request)
        for offer in _offers(source, result.items):
            if len(chosen.offers) == request.limit:
                return chosen
            item = offer.shopid, offer.itemid
            if item in exclude:
                chosen.excluded.add(item)
            elif offer.degree and offer.degree < request.min_degree:
                chosen.below_min_degree.add(item)
            elif item not in listed:
                listed.add(item)
                chosen.offers.append(offer)
    return chosen


def _looked_at(request: Request) -> set[Item]:
    """A fill has nothing to say for these. Asked for by name, the popular lists are left whole."""
    if request.options.strategy == POPULAR:
        return set()
    items = [item for item, _ in request.options.recent]
    return {item.with_shop for item in [*items, Item(request.shopid, request.itemid)]}


def _check_shops(request: Request, lists: Mapping[str, ColumnResult]) -> None:
    """Or the item that was meant would be listed, and nothing would say so."""
    if not all(item.shopid for item in request.options.exclude) and any(
        shopid != NO_SHOP for result in lists.values() for shopid in result.items.shopids
    ):
        raise invalid("this data has shops, so exclude must be SHOP:ITEM")


def _offers(source: str, columns: Columns) -> Iterator[Offer]:
    degrees, scores = columns.degrees[:] or repeat(None), columns.scores[:] or repeat(None)
    return map(Offer, columns.itemids[:], columns.shopids[:], degrees, repeat(source), scores)
