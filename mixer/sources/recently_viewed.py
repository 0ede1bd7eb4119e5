"""`recently_viewed`: a person's own views, latest first."""

from hbase_schema.histories import Kind
from mixer.request import Request
from mixer.source import Lookup, Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult, Columns

_NAME = "recently_viewed"


def _views(lookup: Lookup) -> ColumnResult:
    request = lookup.request
    viewed = [item.with_shop for item, event in reversed(request.recent) if event in ("", "view")]
    names: dict[tuple[str, str], None] = dict.fromkeys(viewed)
    names |= {(a.shopid, a.itemid): None for a in request.history if a.kind == Kind.VIEW}
    names.pop(request.item, None)
    shopids, itemids = zip(*names, strict=True) if names else ((), ())
    scores = [1 / place for place in range(1, len(names) + 1)]
    return ColumnResult(items=Columns(shopids=shopids, itemids=itemids, scores=scores))


def _why_short(request: Request, result: ColumnResult) -> str:
    if not (any(request.who) or request.recent):
        return "There is nobody to go by: give userid, visitorid or recent."
    return f"This person has viewed {counted(len(result.items.itemids), 'other item')}."


STRATEGY = Strategy(
    name=_NAME,
    title="Recently viewed",
    description="The person's own views, latest first, without the requested item.",
    sources=(
        Source(
            name=_NAME,
            title="Recently viewed",
            measure="1 for the latest, and less by place",
            fetch=_views,
            reason=lambda _: "You looked at it.",
            why_short=_why_short,
            lists_repeat=False,
        ),
    ),
    fill=FILL,
    parameters=("userid", "itemid", "recent"),
    needs_history=lambda _: True,
    lists_history=True,
)
