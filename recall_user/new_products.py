"""The places of `for_you` that go to new products, which nobody could otherwise discover."""

import numpy as np

from hbase_schema.learned import LINK, LINK_KINDS
from recall_user.models import OpenModel
from tinyrec.ranking.pools import FetchLinks, Pool

ONE_PLACE_IN = 10
_LEADS = 3
_LEAST_LIKENESS = 255 * 0.2**0.5
"""A cosine of 0.2, as it is stored."""
_TEXT = LINK_KINDS.index("text")


def like_their_items(pool: Pool, fetch: FetchLinks, model: OpenModel, shopid: str) -> list[int]:
    """The new products whose text is like that of the person's main items, likest first."""
    if not len(model.model.new):
        return []
    links = np.frombuffer(b"".join(fetch(pool.own.item[pool.leads[:_LEADS]].tolist())), LINK)
    item, likeness = links["number_and_strength"] >> 8, links["kinds"] >> 8 * _TEXT & 255
    found = np.flatnonzero(model.is_new[item] & (likeness >= _LEAST_LIKENESS))
    if not len(found := found[model.are_in(shopid, item[found])]):
        return []
    own, likest = set(pool.own.item.tolist()), found[np.argsort(~likeness[found], kind="stable")]
    return [number for number in dict.fromkeys(item[likest].tolist()) if number not in own]


def in_turn(model: OpenModel, shopid: str, seed: int, most: int) -> list[int]:
    """For a stranger. Each starts at another of the new products."""
    new = model.model.new[model.are_in(shopid, model.model.new)]
    return [new.item((seed + n) % len(new)) for n in range(min(len(new), most))]


def with_new(ranked: list[int], new: list[int], seed: int) -> list[int]:
    """One of each ten places, other than the first. The seed picks which, so short lists get some.

    A product that is ranked higher than its place stays where it is.
    """
    places = range(1 + seed % (ONE_PLACE_IN - 1), len(ranked) + len(new), ONE_PLACE_IN)
    listed = list(ranked)
    for place, product in zip(places, new, strict=False):
        if place <= len(listed) and product not in listed[:place]:
            listed[place:] = [product, *(item for item in listed[place:] if item != product)]
    return listed
