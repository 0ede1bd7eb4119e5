"""`buy_again`: a person's own purchases, by how likely each is in their next order."""

from functools import partial

from mixer import learned_lists
from mixer.request import Request
from mixer.source import Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult
from tinyrec.ranking.lists import BUY_AGAIN


def _why_short(request: Request, result: ColumnResult) -> str:
    if not any(request.who):
        return "There is nobody to go by: give userid or visitorid."
    return f"This person has bought {counted(len(result.items.itemids), 'item')}."


STRATEGY = Strategy(
    name=BUY_AGAIN,
    title="Buy again",
    description="The person's own purchases, by how likely each is in their next order.",
    sources=(
        Source(
            name=BUY_AGAIN,
            title="Buy again",
            measure="chance among their purchases",
            fetch=partial(learned_lists.query_of, BUY_AGAIN),
            reason=learned_lists.reason,
            why_short=_why_short,
            scores_are_chances=True,
            lists_repeat=False,
        ),
    ),
    fill=FILL,
    parameters=("userid",),
    needs_history=lambda _: True,
    lists_history=True,
    reads_user_row=True,
    built_with=(BUY_AGAIN,),
)
