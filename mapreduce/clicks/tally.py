"""What a task counted. Tallies of different tasks add up to the build's."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import ClassVar, TypeVar

from msgspec import Struct, field

ROBOTS_NAMED = 10

_Key = TypeVar("_Key")


class Robot(Struct, frozen=True):
    user: str
    day: date
    clicks: int


class Learned(Struct, frozen=True):
    """What `session` made of the end of the log."""

    clicks: int
    """How many it learned from."""
    returns: int
    """Those of them that went back to an item of the visit."""
    repeats: int
    """Those returns that were to the item just before."""
    weights: dict[str, float]


class RankerCheck(Struct, frozen=True):
    """Which ranker serves a list, and why. The scores are NDCG@10 on held-out requests."""

    MODEL: ClassVar[str] = "the model"

    list: str
    kept: str
    """The model, or the name of a single source."""
    examples: int = 0
    requests: int = 0
    """How many were scored. It is 0 if there was too little to learn from."""
    model_score: float | None = None
    best_source: str | None = None
    source_score: float | None = None
    best_sellers_score: float | None = None
    """That of recent best sellers on the same requests. Older builds lack this and the rates."""
    hit_rate: float | None = None
    """The share of the requests for which the kept ranker had an answer among its first ten."""
    best_sellers_hit_rate: float | None = None


class Lessons(Struct, frozen=True):
    """What a build made of its sample."""

    events: int
    rankers: list[RankerCheck]
    fees: list[tuple[str, str]]
    """The shop and the id of each item like postage, which lists leave out."""
    new_products: int


class ClickTally(Struct, kw_only=True):
    users: int = 0
    items: int = 0
    has_shops: bool = False
    clicks_on_other_days: int = 0
    strays_by_day: dict[int, int] = field(default_factory=dict)
    """Clicks that are dated far after the log's end."""
    robot_days: int = 0
    robot_clicks: int = 0
    busiest_robots: list[Robot] = field(default_factory=list)
    clicks_by_day: dict[int, int] = field(default_factory=dict)
    clicks_by_quarter_hour: dict[int, int] = field(default_factory=dict)
    neighbours_by_degree: dict[int, int] = field(default_factory=dict)
    """Each pair is counted twice, once from either item."""
    weighted_events: int = 0
    """Those that are no clicks."""
    purchases: int = 0
    purchases_as_clicks: int = 0
    learned: Learned | None = None
    lessons: Lessons | None = None


def total(tallies: Iterable[ClickTally]) -> ClickTally:
    parts = list(tallies)
    robots = [robot for part in parts for robot in part.busiest_robots]
    robots.sort(key=lambda robot: (-robot.clicks, robot.user, robot.day))
    return ClickTally(
        users=sum(part.users for part in parts),
        items=sum(part.items for part in parts),
        has_shops=any(part.has_shops for part in parts),
        clicks_on_other_days=sum(part.clicks_on_other_days for part in parts),
        strays_by_day=_sum(part.strays_by_day for part in parts),
        robot_days=sum(part.robot_days for part in parts),
        robot_clicks=sum(part.robot_clicks for part in parts),
        busiest_robots=robots[:ROBOTS_NAMED],
        clicks_by_day=_sum(part.clicks_by_day for part in parts),
        clicks_by_quarter_hour=_sum(part.clicks_by_quarter_hour for part in parts),
        neighbours_by_degree=_sum(part.neighbours_by_degree for part in parts),
        weighted_events=sum(part.weighted_events for part in parts),
        purchases=sum(part.purchases for part in parts),
        purchases_as_clicks=sum(part.purchases_as_clicks for part in parts),
        learned=next((part.learned for part in parts if part.learned), None),
        lessons=next((part.lessons for part in parts if part.lessons), None),
    )


def _sum(counts: Iterable[dict[_Key, int]]) -> dict[_Key, int]:
    summed: Counter[_Key] = Counter()
    for some in counts:
        summed.update(some)
    return dict(summed)
