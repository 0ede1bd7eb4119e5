"""`new`: the items that were added last. They also end every fill."""

from dataclasses import replace

from mixer.source import Drawing, Source, Strategy, counted, nothing_yet
from protos.columns_pb2 import ColumnResult, Columns

_NAME = "new"
_DAY = 86_400


def _newest(drawing: Drawing) -> ColumnResult:
    selection = drawing.selection
    key = _NAME, drawing.length, selection.key
    packed = selection.catalog.until_change.get(key, lambda: _listed(drawing).SerializeToString())
    return ColumnResult.FromString(packed)


def _listed(drawing: Drawing) -> ColumnResult:
    """A score is 1 / (1 + the days by which the item is older than the catalog's newest)."""
    catalog, rows = drawing.selection.catalog, drawing.selection.newest(drawing.length)
    recency = catalog.columns["recency"]
    days = ((recency[catalog.newest()[0]] >> 32) - (recency[rows] >> 32)) / _DAY
    shopids, itemids = drawing.selection.names_of(rows)
    return ColumnResult(items=Columns(shopids=shopids, itemids=itemids, scores=1 / (1 + days)))


def _newest_of_shop(drawing: Drawing) -> ColumnResult:
    if shopid := drawing.request.shopid:
        drawing = drawing._replace(selection=drawing.selection.of_shop(shopid))
    return _newest(drawing)


NEWEST = Source(
    name=_NAME,
    title="New",
    measure="1 for the newest, and less by age",
    fetch=nothing_yet,
    draw=_newest,
    reason=lambda _: "It is among the newest items.",
    why_short=lambda _, result: (
        f"The catalog has {counted(len(result.items.itemids), 'item')} that may be listed."
    ),
    skips_looked_at=True,
    is_shared=True,
)

STRATEGY = Strategy(
    name=_NAME,
    title="New arrivals",
    description="The items that were added to the catalog last, in the shop or in all shops.",
    sources=(replace(NEWEST, draw=_newest_of_shop, skips_looked_at=False),),
    fill=(replace(NEWEST, name="new_elsewhere", needs=lambda request: request.shopid),),
    needs_catalog=True,
)
