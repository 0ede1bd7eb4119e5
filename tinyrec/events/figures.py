"""What is counted, and the rates that follow from it."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from tinyrec.readers.events import Event, time_of

DIMENSIONS = ("platform", "slot", "strategy", "experiment", "variant")
COUNTS = ("views", "impressions", "delivered", "clicks", "orders", "payments", "revenue", "carts")
VIEWS, IMPRESSIONS, DELIVERED, CLICKS, ORDERS, PAYMENTS, REVENUE, CARTS = range(len(COUNTS))
RATES = {
    "item_ctr": (CLICKS, DELIVERED),
    "impression_ctr": (CLICKS, IMPRESSIONS),
    "display_rate": (IMPRESSIONS, VIEWS),
    "order_rate": (ORDERS, CLICKS),
    "payment_rate": (PAYMENTS, CLICKS),
    "cart_rate": (CARTS, CLICKS),
}
FIGURES = (*COUNTS[:CARTS], *list(RATES)[:-1], "carts", "cart_rate")
"""In the order of a report's columns, which spreadsheets rely on."""
MILLION = 1_000_000
MINUTE = 60 * MILLION
DAY = 1440 * MINUTE
"""Times are in microseconds, and revenue in millionths."""

CountsToAdd = defaultdict[tuple[int, bytes], list[int]]
"""What to add to each of the COUNTS, by minute and place."""


def no_counts() -> list[int]:
    return [0] * len(COUNTS)


def place_of(event: Event) -> bytes:
    """Its DIMENSIONS as one value. None of them can hold a NUL."""
    names = event.platform, event.slot, event.strategy, event.experiment, event.variant
    return "\0".join(names).encode()


def tally_traffic(events: Sequence[Event]) -> CountsToAdd:
    """All but the figures of carts and orders, which depend on other events."""
    tally = CountsToAdd(no_counts)
    for event in events:
        if (kind := event.type) == "view":
            tally[time_of(event) // MINUTE, place_of(event)][VIEWS] += 1
        elif kind == "impression":
            counts = tally[time_of(event) // MINUTE, place_of(event)]
            counts[IMPRESSIONS] += 1
            counts[DELIVERED] += len(event.items)
        elif kind == "click":
            tally[time_of(event) // MINUTE, place_of(event)][CLICKS] += len(event.items)
    return tally


def figures_of(counts: Sequence[int]) -> dict[str, object]:
    """A rate of nothing is None."""
    units, millionths = divmod(abs(counts[REVENUE]), MILLION)
    revenue = f"{'-' * (counts[REVENUE] < 0)}{units}.{millionths:06}".rstrip("0").rstrip(".")
    figures: dict[str, object] = dict(zip(COUNTS, counts, strict=True), revenue=Decimal(revenue))
    for name, (part, whole) in RATES.items():
        figures[name] = counts[part] / counts[whole] if counts[whole] else None
    return {name: figures[name] for name in FIGURES}
