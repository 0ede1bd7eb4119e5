"""`for_you`: what this person is likeliest to want next."""

from functools import partial

from mixer import learned_lists
from mixer.source import Source, Strategy, counted
from mixer.sources.popular import FILL
from tinyrec.ranking.lists import FOR_YOU

STRATEGY = Strategy(
    name=FOR_YOU,
    title="For you",
    description="What this person is likeliest to want next, by a ranker that each build learns.",
    sources=(
        Source(
            name=FOR_YOU,
            title="For you",
            measure="chance of being wanted next",
            fetch=partial(learned_lists.query_of, FOR_YOU),
            reason=learned_lists.reason,
            why_short=lambda _, result: (
                f"The last build has {counted(len(result.items.itemids), 'item')} for this person."
            ),
            scores_are_chances=True,
            lists_repeat=False,
        ),
    ),
    fill=FILL,
    parameters=("userid", "recent", "cart", "itemid", "repeats"),
    needs_history=lambda _: True,
    reads_user_row=True,
    built_with=(FOR_YOU,),
)
