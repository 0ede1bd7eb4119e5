"""What a test log asks: at each click but a user's first, what comes next?"""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import pyarrow as pa

from mixer.sources import DEFAULT_STRATEGY, STRATEGIES
from tinyrec.ids import Item
from tinyrec.ranking.lists import VISIT_CLICKS

Parameters = list[tuple[str, str]]

_COLUMNS = ["user", "shop", "item", "event", "is_click"]


class Question(NamedTuple):
    user: str
    recent: list[tuple[str, str]]
    """The user's events so far, as `SHOP:ITEM` and an event's name."""
    last_click: Item
    clicks_before: int
    answer: Item
    place: int
    last_places: dict[Item, int]
    """Where the user last clicks each item. Those from `place` on are still to come."""
    to_come: int
    """How many items that is."""

    def parameters(self, strategy: str, with_events: bool) -> Parameters:
        """What a shop's page would send. Nothing in it comes from the answer or later."""
        uses = STRATEGIES[strategy].parameters
        parameters = [] if strategy == DEFAULT_STRATEGY.name else [("strategy", strategy)]
        if "recent" in uses:
            parameters += [("recent", item) for item, _ in self.recent]
            parameters += [("recent_event", event) for _, event in self.recent if with_events]
        elif "itemid" in uses:
            parameters += [("itemid", self.last_click.itemid), ("shopid", self.last_click.shopid)]
        return parameters


def questions_in(events: pa.Table) -> Iterator[Question]:
    """`events` go by user and then by time."""
    rows = (
        row
        for batch in events.select(_COLUMNS).to_batches(1 << 14)
        for row in zip(*batch.to_pydict().values(), strict=True)
    )
    for user, own in groupby(rows, itemgetter(0)):
        trail = [(Item(shop, item), event, is_click) for _, shop, item, event, is_click in own]
        spelled = [(str(item), event) for item, event, _ in trail]
        clicks = [(place, item) for place, (item, _, is_click) in enumerate(trail) if is_click]
        last_places = {item: place for place, item in clicks}
        to_come = len(last_places)
        for count, ((before, last), (place, answer)) in enumerate(pairwise(clicks), 1):
            to_come -= last_places[last] == before
            recent = spelled[max(0, place - VISIT_CLICKS) : place]
            yield Question(user, recent, last, count, answer, place, last_places, to_come)


def count_questions(events: pa.Table) -> int:
    users = events["user"].filter(events["is_click"])
    return len(users) - len(users.unique())
