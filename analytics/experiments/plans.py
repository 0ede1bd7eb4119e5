"""What the analysis must know of an experiment. It is all fixed at the start, but for the stop."""

from collections.abc import Callable, Mapping
from datetime import datetime

from msgspec import Struct


class Plan(Struct, frozen=True):
    name: str
    slot: str
    weights: dict[str, int]
    """By variant, with the control first."""
    metric: str
    min_lift: float
    started_at: datetime
    stopped_at: datetime | None = None
    promoted: str | None = None


Plans = Callable[[], Mapping[str, Plan]]
