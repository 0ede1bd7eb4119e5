"""Each item's links: its strongest neighbours of all of `LINK_KINDS`, merged into one row."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import linalg
from scipy.sparse import coo_array, csr_array

from hbase_schema.learned import LINK, LINK_KINDS
from hbase_schema.strategies import OFTEN
from mapreduce.arrays import slices_within
from mapreduce.learning.matrices import (
    diagonal,
    in_blocks,
    largest,
    largest_products,
    marks,
    rows_of_entries,
    shares,
)
from mapreduce.learning.sample import Events
from mapreduce.orders.counts import LARGEST_ORDER
from tinyrec.ranking.pools import DAY
from tinyrec.ranking.sorting import Floats, Ints, changes, left_in_runs, number_pairs, run_bounds

_OF_A_KIND, _ROW = 100, 150
_REACH, _NEARNESS, _STEPS_IN_A_NIGHT = 8, 1.5, 2
_EVENTS_AT_ONCE = 1 << 15
_DAMPING_OF_A_PERSON = 0.8
_LATEST_OF_A_PERSON = 300
_ITEMS_OF_A_TERM = 600
_FIRST_HOP, _SECOND_HOP = 15, 30
_DOUBT_OF_STEPS, _DOUBT_OF_PEOPLE, _DOUBT_OF_ORDERS = 6, 1.8, 5
"""Added to an item's count, so that a rare item's links are weak."""
_ORDER_HALF_LIFE_DAYS = 90
_RIDGE, _LEAST_COEFFICIENT = 200, 0.001
_ROWS_MEASURED, _STRONGEST = 2000, 10
_HIGHEST_STRENGTH = 16
_ORDERS = LINK_KINDS.index("orders")


def text_links(texts: csr_array) -> csr_array:
    """Cosines. A term leads only to the items in which it weighs most, which keeps this linear."""
    return largest_products(texts, largest(texts.T.tocsr(), _ITEMS_OF_A_TERM), _OF_A_KIND)


class Links:
    def __init__(self, events: Events, text: csr_array, most_dense: int) -> None:
        """`most_dense` bounds the items of the dense step."""
        size = text.shape[0]
        after, events = _steps(events, size), events.once_a_day()
        self.after, self._before = largest(after, _OF_A_KIND), largest(after.T.tocsr(), _OF_A_KIND)
        del after
        self.choosers = _choosers(events, size)
        """A row for each item, whose length is about 1, and a column for each person."""
        self._people = largest_products(self.choosers, self.choosers.T.tocsr(), _OF_A_KIND)
        self._second_hop, self._text = largest(self._people, _SECOND_HOP), text
        self._orders, weights = _orders(events, size)
        self._orders_of = self._orders.T.tocsr()
        weighted = diagonal(np.sqrt(weights)) @ self._orders
        cosines = weighted @ diagonal((weights @ self._orders + _DOUBT_OF_ORDERS) ** -0.5)
        self._ordered_with = largest_products(cosines.T.tocsr(), cosines, _OF_A_KIND)
        self._completes = _ease(weighted, most_dense)

    def rows(self) -> Iterator[list[bytes]]:
        """Every item's, some at a time. Each kind counts alike in the choice of a row's links."""
        items = np.arange(self._text.shape[0])
        measured = self._kinds(items[:: len(items) // _ROWS_MEASURED + 1])
        usual = [largest(kind, _STRONGEST).data.mean() if kind.nnz else 1 for kind in measured]
        for block in in_blocks(self._orders_of, self._orders, _FIRST_HOP * _SECOND_HOP):
            kinds = self._kinds(items[block])
            parts = [kind / scale for kind, scale in zip(kinds, usual, strict=True)]
            merged = largest(sum(parts[1:], parts[0]), _ROW)
            codes = np.column_stack([_coded(_values_at(merged, kind)) for kind in kinds])
            together = _values_at(merged, self._orders_of[block] @ self._orders)
            # The lowest bit says whether a reason may say "often".
            codes[:, _ORDERS] = (codes[:, _ORDERS].clip(2) & 254) + (together >= OFTEN)
            codes[together == 0, _ORDERS] = 0
            links = np.empty(merged.nnz, LINK)
            strengths = _coded(merged.data / _HIGHEST_STRENGTH).clip(1)
            links["number_and_strength"] = merged.indices.astype(np.uint32) << 8 | strengths
            links["kinds"] = codes.view(LINK["kinds"])[:, 0]
            packed, bounds = links.tobytes(), (merged.indptr * LINK.itemsize).tolist()
            yield [packed[start:stop] for start, stop in pairwise(bounds)]

    def _kinds(self, items: Ints) -> list[csr_array]:
        """In the order of `LINK_KINDS`."""
        people, text = self._people[items], self._text[items]
        onward, text_people = (
            largest(shares(largest(first, _FIRST_HOP)) @ self._second_hop, _OF_A_KIND, items)
            for first in (people, text)
        )
        steps = self.after[items], self._before[items]
        orders = self._ordered_with[items], self._completes[items]
        return [*steps, people, onward, text, text_people, *orders]


def _steps(events: Events, size: int) -> csr_array:
    """From each event to those that follow it in a later moment, by how soon they do."""
    steps, users = csr_array((size, size), dtype=np.float32), run_bounds(events.user)
    for some in slices_within(np.diff(users), _EVENTS_AT_ONCE):
        own = events.take(np.arange(users[some.start], users[some.stop]))
        early = np.tile(np.arange(len(own.user)), _REACH)
        distance = np.arange(1, _REACH + 1).repeat(len(own.user))
        late = (early + distance).clip(max=len(own.user) - 1)
        linked = (early + distance == late) & (own.user[early] == own.user[late])
        linked &= (own.time[early] < own.time[late]) & (own.item[early] != own.item[late])
        early, late, distance = early[linked], late[linked], distance[linked]
        distance += _STEPS_IN_A_NIGHT * (own.day[early] < own.day[late])
        # A user adds only their nearest link a day, so nobody can vote twice.
        votes = number_pairs(own.user_days()[early] * size + own.item[early], own.item[late])[1]
        places = (own.item[rows[votes]].astype(np.int32) for rows in (early, late))
        strengths = distance[votes] ** -_NEARNESS
        steps += csr_array((strengths, tuple(places)), steps.shape, np.float32)
    counts = np.bincount(events.once_a_day().item, minlength=size)
    damping = diagonal((counts + _DOUBT_OF_STEPS) ** -0.5)
    return damping @ steps @ damping


def _choosers(events: Events, size: int) -> csr_array:
    """Whoever chooses much says less of any two items."""
    latest = events.take(left_in_runs(events.user) < _LATEST_OF_A_PERSON)
    chosen = marks(latest.user, latest.item, size)
    weights = chosen.sum(1).clip(1) ** -_DAMPING_OF_A_PERSON
    damping = diagonal((weights @ chosen + _DOUBT_OF_PEOPLE) ** -0.5)
    return (diagonal(np.sqrt(weights)) @ chosen @ damping).T.tocsr()


def _orders(events: Events, size: int) -> tuple[csr_array, Floats]:
    """A row for each order, and its weight. Old orders fade, and large ones are damped."""
    lines = events.take(events.is_purchase)
    order = lines.user_days()
    lines = lines.take(np.bincount(order)[order] <= LARGEST_ORDER)
    orders = marks(order := lines.user_days(), lines.item, size)
    if not len(order):
        return orders, np.ones(1)
    half_lives = (lines.time.max() - lines.time[changes(order)]) / (DAY * _ORDER_HALF_LIFE_DAYS)
    weights = np.exp2(-half_lives) / np.sqrt(orders.sum(1))
    return orders, weights / weights.mean()


def _ease(orders: csr_array, most_items: int) -> csr_array:
    """Steck's EASE over the most ordered items: a ridge regression of each on all the others."""
    size, counts = orders.shape[1], (orders * orders).sum(0)
    items = np.argsort(-counts, kind="stable")[: min(most_items, np.count_nonzero(counts))]
    if len(items) < 2:
        return csr_array((size, size), dtype=np.float32)
    gram = (orders[:, items].T @ orders[:, items]).toarray()
    gram[np.diag_indices(len(items))] += _RIDGE
    coefficients = linalg.inv(gram, overwrite_a=True, assume_a="pos")
    coefficients /= -coefficients.diagonal()
    coefficients[coefficients < _LEAST_COEFFICIENT] = 0
    found = coo_array(coefficients)
    places = items[found.row], items[found.col]
    return largest(csr_array((found.data, places), (size, size)), _OF_A_KIND)


def _values_at(places: csr_array, matrix: csr_array) -> Floats:
    if not (places.nnz and matrix.nnz):
        return np.zeros(places.nnz, np.float32)
    matrix.sum_duplicates()  # which sorts it, so that look-ups can bisect
    values: Floats = matrix[rows_of_entries(places), places.indices]
    return values


def _coded(values: Floats) -> Ints:
    codes: Ints = np.rint(255 * np.sqrt(values.clip(0, 1))).astype(np.uint8)
    return codes
