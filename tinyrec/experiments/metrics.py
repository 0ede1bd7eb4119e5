"""What an experiment measures of each person, and the plan by which it is analysed."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

OF_LISTS = ("impressions", "delivered", "clicks")
OF_LINES = ("orders", "payments", "revenue", "all_orders", "all_revenue")
BUYERS = "buyers"


class Metric(NamedTuple):
    words: str
    figure: str
    per: str | None = None
    """The figure that it is divided by, if not the number of people."""


METRICS = {
    "all_orders": Metric("all orders per person", "all_orders"),
    "all_revenue": Metric("all revenue per person", "all_revenue"),
    "conversion": Metric("the share of people who order", BUYERS),
    "clicks": Metric("clicks per person", "clicks"),
    "item_ctr": Metric("clicks per item shown", "clicks", "delivered"),
    "impression_ctr": Metric("clicks per list shown", "clicks", "impressions"),
    "orders": Metric("credited orders per person", "orders"),
    "revenue": Metric("credited revenue per person", "revenue"),
    "order_rate": Metric("credited orders per click", "orders", "clicks"),
    "payment_rate": Metric("credited payments per click", "payments", "clicks"),
}
OF_SALES = ("all_orders", "all_revenue", "conversion")
OF_CLICKS = ("clicks", "item_ctr", "impression_ctr")


class AnalysisPlan(Struct, frozen=True):
    name: str
    slot: str
    weights: dict[str, int]
    """By variant, with the control first."""
    metric: str
    min_lift: float
    started_at: datetime
    stopped_at: datetime | None = None
    promoted: str | None = None


Plans = Callable[[], Mapping[str, AnalysisPlan]]
