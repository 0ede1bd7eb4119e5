"""How long lists are and how they are ordered."""

from collections.abc import Iterable

LIST_LENGTH = 50
"""The most items a recall service or the mixer returns."""

TOP_CLICKS = 20
"""How many of a user's most clicked items recall_user starts from."""


def merge_by_highest_degree(
    lists: Iterable[Iterable[tuple[str, str, int]]],
) -> list[tuple[str, str, int]]:
    """Merge (shop, item, degree) lists: highest degree first, ties by shop, then item.

    Python orders text by code point, which is also the order of its UTF-8 bytes.
    """
    in_order = sorted((-degree, shop, item) for listed in lists for shop, item, degree in listed)
    merged: dict[tuple[str, str], int] = {}
    for negated_degree, shop, item in in_order:
        merged.setdefault((shop, item), -negated_degree)
        if len(merged) == LIST_LENGTH:
            break
    return [(shop, item, degree) for (shop, item), degree in merged.items()]
