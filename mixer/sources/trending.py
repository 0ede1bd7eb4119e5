"""`trending`: what is rising fastest, in a shop or in all."""

from mixer.source import Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.recall_pb2 import ItemQuery
from tinyrec.ranking.lists import TRENDING

STRATEGY = Strategy(
    name=TRENDING,
    title="Trending",
    description="What is rising fastest, in the shop or in all shops.",
    sources=(
        Source(
            name=TRENDING,
            title="Trending",
            measure="rise above its usual share",
            fetch=lambda lookup: ItemQuery(
                strategy=TRENDING, shopid=lookup.request.shopid, request_id=lookup.request.id
            ),
            reason=lambda _: "On the rise lately.",
            why_short=lambda _, result: (
                f"The last build found {counted(len(result.items.itemids), 'item')} on the rise."
            ),
            scores_are_private=True,
            is_shared=True,
        ),
    ),
    fill=FILL,
    built_with=(TRENDING,),
)
