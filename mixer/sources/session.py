"""`session`: what is likeliest to be clicked next in a visit."""

from mixer.request import STRANGER, Request
from mixer.source import Lookup, Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import Reason, StrategyQuery
from tinyrec.ranking.lists import SESSION

_REASONS: dict[int, str] = {
    Reason.IN_VISIT: "It is in this visit, and people go back to what they have seen.",
    Reason.CLICKED_AFTER: "People click it soon after {}, which is in this visit.",
    Reason.CLICKED_BEFORE: "People click it shortly before {}, which is in this visit.",
    Reason.ONE_STEP_ON: "People click it near {}, and that near an item of this visit.",
}


def _query(lookup: Lookup) -> StrategyQuery:
    request = lookup.request
    query = StrategyQuery(
        strategy=SESSION,
        userid=request.userid,
        itemid=request.itemid,
        shopid=request.shopid,
        limit=lookup.length,
        explain=request.explain,
        request_id=request.id,
    )
    for item, event in request.recent:
        click = query.recent.add()
        (click.shopid, click.itemid), click.event = item, event
    return query


def _why_short(request: Request, result: ColumnResult) -> str:
    if result.items.itemids:
        others = sum(reason.kind != Reason.IN_VISIT for reason in result.items.reasons)
        clicks = counted(result.made_from, "click")
        return f"In the last build, this visit's {clicks} led to {counted(others, 'other item')}."
    if request.userid == STRANGER:
        return "A stranger has no clicks to go by."
    if request.userid:
        return f"User {request.userid} has no clicks in the last build, and there is no recent."
    return "There is no visit to go by: give recent, itemid or userid."


STRATEGY = Strategy(
    name=SESSION,
    description="What is likeliest to be clicked next, given the visit so far.",
    sources=(
        Source(
            name=SESSION,
            title="By the visit",
            measure="chance of being next",
            fetch=_query,
            reason=lambda listed: _REASONS[listed.link].format(listed.origin),
            why_short=_why_short,
            scores_are_chances=True,
            lists_repeat=False,
        ),
    ),
    fill=FILL,
    parameters=("recent", "itemid", "userid"),
    built_with=(SESSION,),
)
