"""`session`: what is likeliest to be clicked next in a visit."""

from hbase_schema.histories import Kind
from mixer.request import STRANGER, Request
from mixer.source import Lookup, Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import Reason, StrategyQuery
from tinyrec.people.history import visit_in
from tinyrec.ranking.lists import SESSION

_REASONS: dict[int, str] = {
    Reason.IN_VISIT: "You chose it earlier.",
    Reason.CLICKED_AFTER: "Chosen by others soon after {}.",
    Reason.CLICKED_BEFORE: "Chosen by others shortly before {}.",
    Reason.TOGETHER: "Chosen by others together with {}.",
    Reason.ONE_STEP_ON: "Related to {}, which goes with something you chose.",
}


def _query(lookup: Lookup) -> StrategyQuery:
    request = lookup.request
    query = StrategyQuery(
        strategy=SESSION,
        itemid=request.itemid,
        shopid=request.shopid,
        limit=lookup.length,
        explain=request.explain,
        request_id=request.id,
    )
    for item, event in request.recent:
        click = query.recent.add()
        (click.shopid, click.itemid), click.event = item, event
    for action in () if request.recent else visit_in(request.history):
        click = query.recent.add()
        click.shopid, click.itemid = action.shopid, action.itemid
        if action.weight:
            click.weight = action.weight
        elif action.kind:
            click.event = Kind(action.kind).name.lower()
    return query


def _why_short(request: Request, result: ColumnResult) -> str:
    if result.items.itemids:
        others = sum(reason.kind != Reason.IN_VISIT for reason in result.items.reasons)
        clicks = counted(result.made_from, "click")
        return f"In the last build, this visit's {clicks} led to {counted(others, 'other item')}."
    if any(request.who):
        return "This person has no history, and there is no recent."
    if request.userid == STRANGER:
        return "A stranger has no clicks to go by."
    return "There is no visit to go by: give recent, itemid, userid or visitorid."


STRATEGY = Strategy(
    name=SESSION,
    title="Next in the visit",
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
    needs_history=lambda request: not request.recent,
    built_with=(SESSION,),
)
