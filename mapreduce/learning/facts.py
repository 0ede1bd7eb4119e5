"""What the sample says of each item by itself: how much it is chosen, when, and by whom."""

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from mapreduce.learning.links import Links
from mapreduce.learning.matrices import short_vectors
from mapreduce.learning.sample import Events
from tinyrec.ranking.pools import POOL
from tinyrec.ranking.signals import FACTS, JUST_NOW_COUNTS, UNIT, VECTORS, ItemFacts
from tinyrec.ranking.sorting import Floats, Ints, number_pairs

# Half-lives are counted in events, so that they suit a log of an hour and one of ten years.
_LATELY, _JUST_NOW = 0.25, 0.03
_SHORTEST_LATELY = 4000
_PULL = 0.35
_DOUBT, _RIDGE = 5, 20


def vectors_of(matrix: csr_array, part: str) -> Ints:
    vectors = short_vectors(matrix, VECTORS[part].stop - VECTORS[part].start)
    rounded: Ints = np.rint(UNIT * vectors).astype(np.int8)
    return rounded


def facts_of(events: Events, links: Links, words: Ints) -> ItemFacts:
    """`events` have each item once a day."""
    size, item, bought = len(words), events.item, events.take(events.is_purchase)
    place, count = _places(events.time), np.bincount(item, minlength=size)
    lately, just_now = (_faded(item, place, share, size) for share in (_LATELY, _JUST_NOW))
    purchases, buyers = np.bincount(bought.item, minlength=size), _people(bought, size)
    first, last = np.ones(size), np.zeros(size)
    np.minimum.at(first, item, place)
    np.maximum.at(last, item, place)
    facts = {
        "people": np.log1p(_people(events, size)),
        "lately": np.log1p(lately),
        "just_now": np.log1p(just_now),
        "rising": np.log1p(lately) - np.log1p(count * lately.sum() / len(item)),
        "purchases": np.log1p(purchases),
        "bought_lately": np.log1p(_faded(bought.item, _places(bought.time), _LATELY, size)),
        "bought_again": (purchases - buyers) / (buyers + _DOUBT),
        "era": (np.bincount(item, place, size) + 0.5) / (count + 1),
        "first_seen": first,
        "last_seen": last,
    }
    popular = np.argsort(-lately - JUST_NOW_COUNTS * just_now, kind="stable")[: 2 * POOL]
    return ItemFacts(
        np.column_stack([facts[name] for name in FACTS]).astype(np.float32),
        vectors := np.hstack([vectors_of(links.choosers, "taste"), words]),
        _drift(vectors, links.after),
        ((lately + 1) ** _PULL).astype(np.float32),
        popular[count[popular] > 0],
        int(events.time.max()),
    )


def _drift(vectors: Ints, after: csr_array) -> Floats:
    """For each part, a ridge regression from an item's vector to those of what follows it."""
    blocks = []
    for part in VECTORS.values():
        own = (vectors[:, part] - vectors[:, part].mean(0)).astype(np.float32) / UNIT
        block = np.linalg.solve(own.T @ own + _RIDGE * np.eye(own.shape[1]), own.T @ (after @ own))
        blocks.append(block / (abs(block.diagonal()).mean() + 1e-9))
    drift: Floats = block_diag(*blocks).astype(np.float32)
    return drift


def _places(time: Ints) -> Floats:
    """The share of the events that are no later."""
    _, moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
    places: Floats = sizes.cumsum()[moment] / max(len(time), 1)
    return places


def _faded(item: Ints, place: Floats, share: float, size: int) -> Floats:
    half_life = share * max(1, _SHORTEST_LATELY / (_LATELY * len(item) + 1))
    return np.bincount(item, np.exp2((place - 1) / half_life), size).astype(float)


def _people(events: Events, size: int) -> Ints:
    return np.bincount(events.item[number_pairs(events.user, events.item)[1]], minlength=size)
