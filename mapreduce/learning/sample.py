"""The sample that is learned from: events by number, and the products that the catalog adds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from hbase_schema.histories import Kind
from hbase_schema.learned import MOST_ITEMS
from hbase_schema.rows import SEPARATOR
from mapreduce.arrays import buckets_of, index_in, offsets_of
from mapreduce.clicks.timeline import Timeline
from mapreduce.packed_rows import row_keys
from mapreduce.products import rows_in_catalog
from tinyrec.ranking.pools import DAY
from tinyrec.ranking.sorting import Ints, Mask, changes, number_pairs
from tinyrec.ranking.texts import UNIT, WEIGHTED

EVENTS_FOR_AN_ITEM = 16
"""An item takes as much memory as that many events, so their number is bounded too."""
_NEW_DAYS, _DISCOVERED, _MOST_NEW = 30, 5, 1000


class Events(NamedTuple):
    """By user, and then by time."""

    user: Ints
    item: Ints
    day: Ints
    time: Ints
    kind: Ints

    @classmethod
    def of(cls, trails: Timeline) -> "Events":
        return cls(trails.user, trails.item, trails.day, trails.time, trails.kinds)

    def take(self, rows: Ints | Mask) -> "Events":
        return Events(*(column[rows] for column in self))

    def once_a_day(self) -> "Events":
        """Each user's first event of a day with an item, and their first purchase of it."""
        return self.take(number_pairs(self.user_days(), 2 * self.item + self.is_purchase)[1])

    def user_days(self) -> Ints:
        return np.cumsum(changes(self.user, self.day)) - 1

    @property
    def is_purchase(self) -> Mask:
        is_purchase: Mask = self.kind == Kind.PURCHASE
        return is_purchase


class Sample(NamedTuple):
    ids: pa.Array
    """The items, in the order of their rows' keys. That is by hash, so it says nothing of ids."""
    events: Events
    texts: csr_array
    """Each item's TF-IDF vector."""
    new: Ints
    have_arrived: bool
    """Otherwise, the new products are only those of an import that nobody has chosen."""


def sample_of(
    trails: Timeline, fees: list[str], catalog: pa.Table | None, most_events: int
) -> Sample:
    """Fees are left out, and so are the rarest items if there are too many."""
    trails = trails.take(index_in(trails.items, pa.array(fees, pa.string()))[trails.item] < 0)
    counts = np.bincount(trails.item, minlength=len(trails.items))
    most_items = min(most_events // EVENTS_FOR_AN_ITEM, MOST_ITEMS - _MOST_NEW)
    most_chosen = np.lexsort((buckets_of(trails.items), -counts))[:most_items]
    ids = trails.items.take(most_chosen[counts[most_chosen] > 0])
    new, have_arrived = ids[:0], False
    if catalog and trails:
        new, have_arrived = _new_products(catalog, trails, fees)
        ids = pa.concat_arrays([ids, new]).unique()
    ids = ids.take(pc.sort_indices(row_keys(buckets_of(ids), ids)))
    events = Events.of(trails)._replace(item=index_in(trails.items, ids)[trails.item])
    texts = _texts_of(ids, catalog) if catalog else csr_array((len(ids), 1), dtype=np.float32)
    return Sample(ids, events.take(events.item >= 0), texts, index_in(new, ids), have_arrived)


def _new_products(catalog: pa.Table, trails: Timeline, fees: list[str]) -> tuple[pa.Array, bool]:
    """Those added lately that few have chosen, newest first, and whether they have just arrived.

    One that was chosen before it was added is no new product: only its entry is. What came in the
    same load may be old too, so it counts only while nothing has arrived.
    """
    added, ids = catalog["added"].to_numpy(), catalog["item"].combine_chunks()
    is_shared = pc.starts_with(ids, SEPARATOR).to_numpy(zero_copy_only=False)
    is_new = added > max(added.max(), trails.time.max()) - _NEW_DAYS * DAY
    shops = pc.list_element(pc.split_pattern(trails.items, SEPARATOR, max_splits=1), 0).unique()
    if len(shops) == 1:
        ids = pc.if_else(is_shared, pc.binary_join_element_wise(shops[0], ids, ""), ids)
    else:  # nothing says which shop has it
        is_new &= ~is_shared
    size = len(trails.items) + 1  # the last stands for those with no event
    people = np.bincount(trails.item[number_pairs(trails.user, trails.item)[1]], minlength=size)
    first_chosen = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(first_chosen, trails.item, trails.time)
    item = index_in(ids, trails.items)
    is_new &= (people[item] < _DISCOVERED) & (first_chosen[item] >= added)
    is_new &= index_in(ids, pa.array(fees, pa.string())) < 0
    has_arrived = is_new & ~np.isin(added, added[first_chosen[item] < added])
    have_arrived = bool(has_arrived.any())
    rows = np.flatnonzero(has_arrived if have_arrived else is_new)
    newest = rows[np.argsort(-added[rows], kind="stable")[:_MOST_NEW]]
    return ids.take(newest).unique(), have_arrived


def _texts_of(ids: pa.Array, catalog: pa.Table) -> csr_array:
    rows = rows_in_catalog(ids, catalog)
    found = catalog["text"].take(pa.array(rows, mask=rows < 0)).fill_null(b"").combine_chunks()
    bounds = offsets_of(found) // WEIGHTED.itemsize
    entries = np.frombuffer(found.buffers()[2] or b"", WEIGHTED, bounds[-1])
    terms, column = np.unique(entries["term"], return_inverse=True)
    weights = entries["weight"] / np.float32(UNIT)
    return csr_array((weights, column.astype(np.int32), bounds), (len(ids), len(terms) + 1))
