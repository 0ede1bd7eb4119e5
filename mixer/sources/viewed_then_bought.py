"""`viewed_then_bought`: what those who viewed an item went on to buy."""

from functools import partial

from mixer.source import Source, Strategy, counted, item_query
from mixer.sources.popular import FILL
from tinyrec.ranking.lists import VIEWED_THEN_BOUGHT

STRATEGY = Strategy(
    name=VIEWED_THEN_BOUGHT,
    title="Viewed, then bought",
    description="What those who viewed the item went on to buy, within a week.",
    sources=(
        Source(
            name=VIEWED_THEN_BOUGHT,
            title="Viewed, then bought",
            measure="buyers, damped by all its orders",
            needs=lambda request: request.itemid,
            fetch=partial(item_query, VIEWED_THEN_BOUGHT),
            reason=lambda listed: f"Bought by others after looking at {listed.origin}.",
            origin=lambda request: request.item,
            why_short=lambda request, result: (
                f"In the last build, those who viewed {request.item} went on to buy "
                f"{counted(len(result.items.itemids), 'other item')}."
            ),
            scores_are_private=True,
        ),
    ),
    fill=FILL,
    parameters=("itemid",),
    needs_id=True,
    built_with=(VIEWED_THEN_BOUGHT,),
)
