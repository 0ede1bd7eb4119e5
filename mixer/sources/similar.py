"""`similar`: alternatives to an item, by its text and by who clicked both."""

from functools import partial

from mixer.request import Request
from mixer.source import Drawing, Source, Strategy, counted, item_query
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult, Columns
from tinyrec.ids import Item

_NAME = "similar"


def _most_similar(drawing: Drawing) -> ColumnResult:
    from tinyrec.catalog.similarity import most_similar  # imports numpy

    selection, clicked = drawing.selection, drawing.fetched.items
    if not selection.row:
        return ColumnResult()
    neighbours = selection.catalog.rows_of(clicked.shopids[:], clicked.itemids[:]).tolist()
    rows, scores = most_similar(selection, neighbours, clicked.degrees[:], drawing.length)
    shopids, itemids = selection.names_of(rows)
    columns = Columns(shopids=shopids, itemids=itemids, scores=scores.astype(float).round(4))
    return ColumnResult(items=columns, made_from=1)


def _why_short(request: Request, result: ColumnResult) -> str:
    item = Item(request.shopid, request.itemid)
    if not result.made_from:
        return f"Item {item} is not in the catalog."
    return (
        f"{counted(len(result.items.itemids), 'item')} that may be listed share words with {item}."
    )


STRATEGY = Strategy(
    name=_NAME,
    title="Similar",
    description="Alternatives to the item, by its text and by who clicked both. It needs no build.",
    sources=(
        Source(
            name=_NAME,
            title="Similar",
            measure="likeness",
            needs=lambda request: request.itemid,
            fetch=partial(item_query, ""),
            draw=_most_similar,
            reason=lambda listed: f"Similar to {listed.origin}.",
            origin=lambda request: request.item,
            why_short=_why_short,
            skips_looked_at=True,
        ),
    ),
    fill=FILL,
    parameters=("itemid",),
    needs_id=True,
    needs_catalog=True,
)
