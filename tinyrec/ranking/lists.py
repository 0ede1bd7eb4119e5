"""How long lists are and how they are ordered."""

from collections.abc import Iterable
from heapq import heappop, heapreplace

from hbase_schema.rows import SEPARATOR

LIST_LENGTH = 50
"""The most items a recall service or the mixer returns."""

TOP_CLICKS = 20
"""How many of a user's most clicked items recall_user starts from."""

VISIT_CLICKS = 50
"""How many of a visit's last clicks `session` looks at."""

CART_ITEMS = 40
"""How many of a cart's last items count."""

DEEPEST_LIST = 250
"""The most items that a strategy gives, so that `exclude` and the rules leave a full list."""

DEGREE, SESSION, POPULAR, TRENDING = "degree", "session", "popular", "trending"
FOR_YOU, BUY_AGAIN = "for_you", "buy_again"
BOUGHT_TOGETHER, VIEWED_THEN_BOUGHT = "bought_together", "viewed_then_bought"
BUILT_STRATEGIES = (
    DEGREE,
    SESSION,
    POPULAR,
    FOR_YOU,
    BOUGHT_TOGETHER,
    VIEWED_THEN_BOUGHT,
    BUY_AGAIN,
    TRENDING,
)
"""The strategies for which a build makes tables."""

PERIODS = ("day", "week", "month")
"""Over which `bestsellers` can count."""

CLICKED, HISTORY = "clicked", "history"
"""No rankings, but asked for like them: the items of a user's history, and histories' rows."""


def merge_by_highest_degree(heads: Iterable[bytes]) -> list[tuple[str, str, int]]:
    """Merge packed rows into (shop, item, degree): highest degree first, then by shop and item.

    It unpacks each row only as far as it must. Python orders text by code point, which is also the
    order of its UTF-8 bytes.
    """
    fronts = [head.decode().split(SEPARATOR, 3) for head in heads if head]
    heap = sorted([(-int(degree), shop, item, rest) for degree, shop, item, rest in fronts])
    merged: dict[tuple[str, str], int] = {}
    while heap and len(merged) < LIST_LENGTH:
        negated, shop, item, rest = heap[0]
        merged.setdefault((shop, item), negated)
        if rest:
            degree, shop, item, rest = rest.split(SEPARATOR, 3)
            heapreplace(heap, (-int(degree), shop, item, rest))
        else:
            heappop(heap)
    return [(shop, item, -negated) for (shop, item), negated in merged.items()]
