"""`bestsellers`: the items that have sold the most units lately."""

from mixer.request import Request
from mixer.source import ListedItem, Lookup, Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult, Columns

_NAME = "bestsellers"
_PERIODS = {"day": "24 hours", "week": "7 days", "month": "30 days"}


def _best_sellers(lookup: Lookup) -> ColumnResult:
    request, length, sales = lookup.request, lookup.length, lookup.sales
    if sales is None:
        return ColumnResult(not_built="this mixer has no sales")
    best = sales.best_sellers(request.shopid, request.period, length, lookup.selection)
    shopids, itemids, units = zip(*best, strict=True) if best else ((), (), ())
    return ColumnResult(items=Columns(itemids=itemids, shopids=shopids, scores=units))


def _reason(listed: ListedItem) -> str:
    sold = listed.item.score
    units = "" if sold is None else f", with {counted(sold, 'unit')}"
    return f"It is a best seller{units} in the last {_PERIODS[listed.request.period]}."


def _why_short(request: Request, result: ColumnResult) -> str:
    where = f" in shop {request.shopid}" if request.shopid else ""
    where += " in the category" if request.rules.categories else ""
    where += " within the filter" if request.criteria.filters else ""
    items = counted(len(result.items.itemids), "item")
    return f"{items} sold{where} in the last {_PERIODS[request.period]}."


STRATEGY = Strategy(
    name=_NAME,
    title="Best sellers",
    description="The items that sold the most units in the last day, week or month.",
    sources=(
        Source(
            name=_NAME,
            title="Best sellers",
            measure="units sold",
            fetch=_best_sellers,
            reason=_reason,
            why_short=_why_short,
            scores_are_private=True,
            is_shared=True,
        ),
    ),
    fill=FILL,
    parameters=("period",),
    needs_sales=True,
)
