"""How good one list was. A rank counts from 1, and is 0 for an item that was not listed."""

import numpy as np

from ranking.sorting import Floats, Ints


def hit(ranks: Ints) -> Floats:
    return (ranks > 0).astype(float)


def reciprocal_rank(ranks: Ints) -> Floats:
    reciprocal: Floats = hit(ranks) / ranks.clip(min=1)
    return reciprocal


def discounted_gain(ranks: Ints) -> Floats:
    """With one right item, the best list gains 1, so this is NDCG too."""
    gain: Floats = hit(ranks) / np.log2(ranks.clip(min=1) + 1)
    return gain
