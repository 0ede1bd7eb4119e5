"""What a source and a strategy are. `sources/` has a file for each strategy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from mixer.reply import Recommendation
from mixer.request import Request
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from tinyrec.ids import Item
from tinyrec.sales.service import SalesRanks

if TYPE_CHECKING:
    from tinyrec.catalog.selection import Selection

Query = ItemQuery | UserQuery | StrategyQuery


class Lookup(Struct, frozen=True, gc=False):
    """What a source is given, to fetch its list for a request."""

    request: Request
    length: int
    """How many items are wanted. A source may give more."""
    sales: SalesRanks | None
    selection: "Selection | None" = None
    """What the catalog lets the request list, if that may be less than everything."""


class Drawing(NamedTuple):
    """What a source is given, to draw its list from the catalog."""

    request: Request
    selection: "Selection"
    length: int
    """A shorter list means that there are no more."""
    fetched: ColumnResult
    """What its `fetch` gave, which is empty if that failed."""


class ListedItem(Struct, frozen=True, gc=False):
    """What a source is given, to say why it lists an item."""

    request: Request
    item: Recommendation
    origin: str
    """The title of the item that led to this one, or else its id. It is empty if none did."""
    link: int
    """How it led there, as a `Reason.Kind`."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """One ranked list of candidates, with no item twice."""

    name: str
    title: str
    measure: str
    """What its scores are, in a few words."""
    needs: Callable[[Request], object] = lambda _: True
    """The source is left out of a request for which this is false."""
    fetch: Callable[[Lookup], Query | ColumnResult]
    """Gives a query for a recall service, or else the list itself."""
    draw: Callable[[Drawing], ColumnResult] | None = None
    """With this, the list is drawn within the filters, as often as the page needs."""
    reason: Callable[[ListedItem], str]
    origin: Callable[[Request], Item] | None = None
    """The item that leads to all of the list, if one does."""
    why_short: Callable[[Request, ColumnResult], str]
    """A sentence on why the list has no more items than it has."""
    scores_are_chances: bool = False
    scores_are_private: bool = False
    """Whether a page must not see them."""
    skips_looked_at: bool = False
    """Whether it passes over the requested item and those of the visit."""
    lists_repeat: bool = True
    """Whether many requests get the very same list. It affects only speed."""
    is_shared: bool = False
    """Whether there are only a few such lists, as one for each shop. It affects only speed."""


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """Sources, in the order of their use."""

    name: str
    title: str
    """Its name in the console."""
    description: str
    sources: tuple[Source, ...]
    fill: tuple[Source, ...]
    """More sources, for `fill=true`. One that is not built is done without."""
    parameters: tuple[str, ...] = ()
    """Which of itemid, userid, recent, cart, repeats, min_degree and period change its list."""
    needs_id: bool = False
    """Whether a request is refused if it has no item, user or cart that the strategy uses."""
    built_with: tuple[str, ...] = ()
    """The names that `tinyrec build --strategies` must have for it."""
    needs_sales: bool = False
    needs_catalog: bool = False
    needs_history: Callable[[Request], object] = lambda _: False
    lists_history: bool = False
    """Whether it is meant to list the person's own items, which `drop-clicked` then leaves."""
    reads_user_row: bool = False


def nothing_yet(_: Lookup) -> ColumnResult:
    """The `fetch` of a source that only draws."""
    return ColumnResult()


def item_query(strategy: str, lookup: Lookup) -> ItemQuery:
    """For the requested item's list. An empty strategy is the degree."""
    request = lookup.request
    return ItemQuery(
        strategy=strategy, itemid=request.itemid, shopid=request.shopid, request_id=request.id
    )


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
