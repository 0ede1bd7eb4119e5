"""Each user's history, as far as the build's files tell it, and the purchases of regular buyers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.histories import (
    COUNT,
    HISTORIES,
    ITEMS_OF_A_KIND,
    LATEST_ACTIONS,
    MOST_PURCHASES,
    NUMBERS,
    PURCHASES,
    Kind,
)
from hbase_schema.learned import ACTION
from hbase_schema.rows import ORDER_PREFIX, SEPARATOR, RowBatch
from mapreduce.arrays import buckets_of, offsets_of, slices_within
from mapreduce.clicks.timeline import IS_STORED, Timeline
from mapreduce.packed_rows import cut_into, opaque_rows, row_keys
from tinyrec.ranking.sorting import (
    Ints,
    Mask,
    changes,
    left_in_runs,
    number_pairs,
    order_by,
    ranges,
    run_bounds,
)

_ACTIONS_AT_ONCE = 1 << 16


def history_rows(trails: Timeline) -> Iterator[RowBatch]:
    if (is_stored := trails.kind >= IS_STORED).any():
        trails = trails.take(~is_stored)
    if trails:
        yield from _rows(HISTORIES, trails, _within_cap(trails))


def purchase_rows(trails: Timeline) -> Iterator[RowBatch]:
    """Only of those who have bought an item twice, or many items. A history has the others'."""
    if bought := trails.take(trails.kinds == Kind.PURCHASE):
        firsts = number_pairs(bought.user, bought.item)[1]
        lines, items = np.bincount(bought.user), np.bincount(bought.user[firsts])
        is_regular = (lines > items) | (lines > ITEMS_OF_A_KIND // 2)
        is_regular &= ~pc.starts_with(bought.users[: len(lines)], ORDER_PREFIX).to_numpy(False)
        if (kept := is_regular[bought.user] & (left_in_runs(bought.user) < MOST_PURCHASES)).any():
            yield from _rows(PURCHASES, bought, kept)


def _rows(table: str, trails: Timeline, kept: Mask) -> Iterator[RowBatch]:
    rows = np.flatnonzero(kept)[::-1]
    bounds = run_bounds(trails.user[rows])
    users = trails.users.take(trails.user[rows[bounds[:-1]]])
    keys = row_keys(buckets_of(users), users)
    order = pc.sort_indices(keys).to_numpy()
    starts, lengths = bounds[:-1][order], np.diff(bounds)[order]
    for some in slices_within(lengths, _ACTIONS_AT_ONCE):
        packed = _packed(trails.take(rows[ranges(starts[some], lengths[some])]), lengths[some])
        yield from opaque_rows(
            table, keys.take(order[some]), packed.buffers()[2], offsets_of(packed)
        )


def _within_cap(trails: Timeline) -> Mask:
    kept: Mask = left_in_runs(trails.user) < LATEST_ACTIONS
    if kept.all():
        return kept
    rows = np.flatnonzero(np.isin(trails.user, trails.user[~kept]))[::-1]
    rows = rows[order_by(trails.user[rows], trails.kind[rows], trails.item[rows])]
    last = np.sort(rows[changes(trails.user[rows], trails.kind[rows], trails.item[rows])])
    last = last[order_by(trails.user[last], trails.kind[last])]
    of_kind = np.cumsum(changes(trails.user[last], trails.kind[last]), dtype=np.int64)
    kept[last[left_in_runs(of_kind) < ITEMS_OF_A_KIND]] = True
    return kept


def _packed(actions: Timeline, lengths: Ints) -> pa.Array:
    numbers = np.empty(len(actions), ACTION)
    numbers["time"], numbers["kind"], numbers["weight"] = (
        actions.time,
        actions.kinds,
        actions.weight,
    )
    bounds, end = np.append(0, np.cumsum(lengths)).astype(np.int32), SEPARATOR.encode()
    ids = pa.ListArray.from_arrays(bounds, actions.items.take(actions.item).cast(pa.binary()))
    return pc.binary_join_element_wise(
        cut_into(lengths.astype("<u2"), COUNT.size * np.arange(len(bounds), dtype=np.int32)),
        cut_into(numbers, NUMBERS.size * bounds),
        pc.binary_join(ids, end),
        end,
        b"",
    )
