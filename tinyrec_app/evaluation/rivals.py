"""Who answers a task's questions: the strategies that the data allows, and two baselines."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mixer.sources import DEFAULT_STRATEGY, STRATEGIES
from tinyrec.ids import Item
from tinyrec.ranking.lists import BOUGHT_TOGETHER, BUY_AGAIN, VIEWED_THEN_BOUGHT
from tinyrec_app.evaluation.questions import Question, Task

Parameters = list[tuple[str, str]]

SCORED = [
    name
    for name, strategy in STRATEGIES.items()
    if not strategy.needs_sales and (strategy.parameters or not strategy.needs_catalog)
]
"""Not those that list today's sales or today's newest items, which say nothing of the past."""
BEST_SELLERS, FAVOURITES = "recent best sellers", "their own most frequent"

_RECENT_DAYS = 30
_MOST_EXCLUDED = 800
"""So that the request is within a URL's limits."""


class Data(NamedTuple):
    """What there is to build from."""

    has_clicks: bool
    has_purchases: bool
    has_catalog: bool

    def suits(self, strategy: str, task: Task) -> bool:
        """Whether the strategy could ever list one of the task's answers."""
        own = STRATEGIES[strategy]
        if strategy == BUY_AGAIN:
            return self.has_purchases and not task.is_of_new_items
        if own.lists_history:
            return self.has_clicks and (task.is_of_orders or not task.is_of_new_items)
        if strategy == VIEWED_THEN_BOUGHT:
            return self.has_clicks and self.has_purchases
        if strategy == BOUGHT_TOGETHER:
            return self.has_purchases
        return self.has_catalog or not own.needs_catalog

    def repeats(self, strategy: str, task: Task) -> bool:
        """Whether to ask with `repeats=true`. People buy what they have just seen."""
        may_be_had = not task.is_of_new_items or (task.is_of_orders and self.has_clicks)
        return may_be_had and "repeats" in STRATEGIES[strategy].parameters


def request_for(question: Question, strategy: str, with_events: bool) -> Parameters:
    """What a shop's page would send. `with_events` says whether the build weighs events."""
    own, events, item = STRATEGIES[strategy], question.events, question.item
    uses = own.parameters
    parameters = [] if own is DEFAULT_STRATEGY else [("strategy", strategy)]
    if own.built_with and "recent" in uses and not own.reads_user_row:  # it takes one or the other
        recent = [(one.item, one.name) for one in events] or [(one, "") for one in question.cart]
    else:
        recent = [(one.item, one.name) for one in events if not one.is_built and "recent" in uses]
        with_events = any(not one.is_click for one in events)
        is_by_item = item and own.needs_id
        parameters += [("userid", question.user)] if "userid" in uses and not is_by_item else []
    parameters += [("recent", str(one)) for one, _ in recent]
    parameters += [("recent_event", name) for _, name in recent if with_events]
    if own.needs_id and "userid" not in dict(parameters) and not (question.cart and "cart" in uses):
        item = item or events[-1].item
        parameters += [("itemid", item.itemid), ("shopid", item.shopid)]
    parameters += [("cart", str(one)) for one in question.cart]
    return parameters + [("exclude", str(one)) for one in question.had[:_MOST_EXCLUDED]]


def best_sellers(train: pa.Table) -> list[Item]:
    """By their buyers in the last 30 days, and then ever. With no purchases, by their visitors."""
    has_purchases = pc.any(train["is_purchase"]).as_py()
    events = train.filter(train["is_purchase" if has_purchases else "is_click"])
    people = events.group_by(["shop", "item", "user"]).aggregate([("day", "max")])
    is_recent = pc.greater(people["day_max"], pc.max(events["day"]).as_py() - _RECENT_DAYS)
    counted = people.append_column("recent", is_recent).group_by(["shop", "item"])
    ranked = counted.aggregate([("recent", "sum"), ("recent", "count")]).sort_by(
        [
            *((name, "descending") for name in ("recent_sum", "recent_count")),
            *((name, "ascending") for name in ("shop", "item")),
        ]
    )
    return list(map(Item, ranked["shop"].to_pylist(), ranked["item"].to_pylist()))


def first_wanted(items: Iterable[Item], question: Question, k: int) -> list[Item]:
    unwanted = {*question.had, *question.cart}
    return list(islice((item for item in items if item not in unwanted), k))
