"""The catalog as a mixer holds it: an index file, and the changes that have come since.

An item keeps its row for as long as the file is in use. A change is prepared in any thread, and
then committed in the thread that answers requests, so that no request sees half of one.
"""

import tempfile
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache
from numpy.typing import NDArray

from tinyrec.catalog import columns, stored_catalog
from tinyrec.catalog.attributes import value_of
from tinyrec.catalog.columns import ALIAS, GROUPED, REWRITTEN, SHARED, UNAVAILABLE, UNKNOWN, Shown
from tinyrec.catalog.index_file import IndexFile, write_index
from tinyrec.catalog.placements import Placements
from tinyrec.catalog.products import EVERY_SHOP, Key, Product
from tinyrec.catalog.state import CatalogState
from tinyrec.catalog.text_index import TextChange, TextIndex
from tinyrec.catalog.word_index import NewTexts, WordIndex
from tinyrec.ranking.sorting import Ints, Mask
from tinyrec.readers.trees import Link

Details = tuple[
    str | None,
    str | None,
    str | None,
    float | None,
    float | None,
    str | None,
    str | None,
    dict[str, str | float | bool] | None,
]
"""Title, picture, link, price, old price, brand, category and public attributes."""
_Value = TypeVar("_Value")

_NEWEST_KEPT = 4096
_SHOPS_TRIED = 20
_ROWS_READ_AT_ONCE = 1 << 16
_DETAILS_REMEMBERED = 12_000
_CACHE_BYTES = 6 << 20
_ENTRY_BYTES = 600
_NOT_SHOWN = Shown()


class _Keys(NamedTuple):
    """Rows by the hashes of their keys."""

    hashes: columns.Hashes
    """Ascending."""
    rows: NDArray[np.int32]

    def find(self, wanted: columns.Hashes) -> NDArray[np.int32]:
        at = self.hashes.searchsorted(wanted)
        found: NDArray[np.int32] = self.rows.take(at, mode="clip")
        found[self.hashes.take(at, mode="clip") != wanted] = 0
        return found

    def find_one(self, wanted: int) -> int:
        hashes = self.hashes.data
        at = bisect_left(hashes, wanted)
        return self.rows.data[at] if at < len(hashes) and hashes[at] == wanted else 0


class Change(NamedTuple):
    rows: Ints
    values: columns.Columns
    price_changes: columns.PriceChanges
    """All that are still to be made, also to other rows."""
    rewritten: Ints
    """Those of the rows whose texts have changed."""
    text_values: columns.Columns
    shown: dict[int, bytes]
    text: TextChange | None
    new_keys: _Keys
    searched: NewTexts
    shops: Counter[str]


class Cache:
    """Arrays that were worked out from the catalog, within a bound on their bytes."""

    def __init__(self) -> None:
        self._held = LRUCache[Hashable, Any](_CACHE_BYTES, getsizeof=_size_of)

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        found: _Value = self._held.get(key)  # type: ignore[assignment]
        if found is None and _size_of(found := make()) <= _CACHE_BYTES:
            self._held[key] = found
        return found


def _size_of(value: object) -> int:
    parts = value if isinstance(value, tuple) else (value,)
    sizes = (len(part) if isinstance(part, bytes) else getattr(part, "nbytes", 0) for part in parts)
    return _ENTRY_BYTES + sum(sizes)


class Catalog:
    def __init__(self, file: IndexFile) -> None:
        header, self._file = file.header, file
        self.state = header.moment.state
        self.size = header.rows
        """Rows are numbered below this."""
        self.columns = {name: file.array(name) for name in columns.types_of(self.state.schema)}
        self.flags = self.columns["flags"]
        self._prices, self._old_prices = self.columns["price"].data, self.columns["old_price"].data
        self.sets = {
            name: columns.ValueSets(file.array(f"{name} values"), file.array(f"{name} ends"))
            for name in ("category", "tags")
        }
        self.placements = Placements(header.tree, set(header.categories), self.sets["category"])
        self.text = TextIndex(file, self.flags)
        self.words = WordIndex(file)
        self.shops = Counter(header.shops)
        """How many rows each has. Those of every shop count under the empty name."""
        self.version = self.text_version = 0
        """They rise with any change, and with one of more than prices and stock."""
        self.until_change, self.until_text_change = Cache(), Cache()
        self._names = {columns.id_hash(name): name for name in header.categories}
        self._keys = _Keys(file.array("keys"), file.array("key rows"))
        self._new_keys = _Keys(np.zeros(1, np.uint64), np.zeros(1, np.int32))
        self._variants: _Keys | None = None
        self._details: dict[Key, Details] = {}
        self._shown: dict[int, bytes] = {}
        self._shown_start, self._shown_ends = file.start_of("shown"), file.array("shown ends").data
        recency = self.columns["recency"][: self.size]
        kept = min(_NEWEST_KEPT, self.size)
        self._oldest_of_newest = np.partition(recency, -kept)[-kept]
        self._keep_newest(np.flatnonzero(recency >= self._oldest_of_newest))
        self._flags_seen, self._has_shops = 0, False
        self._note_flags(self.flags[1 : self.size])
        self._mark_unknown_items()
        self._price_changes = file.array("price changes").view(columns.PRICE_CHANGE)
        self.make_due_price_changes()

    @property
    def restricts(self) -> bool:
        """Whether it may keep an item out of a list that has no filter."""
        return bool(self._flags_seen & (UNAVAILABLE | ALIAS | GROUPED))

    @property
    def has_shared(self) -> bool:
        """Whether any item holds in every shop."""
        return bool(self._flags_seen & SHARED)

    @property
    def has_aliases(self) -> bool:
        return bool(self._flags_seen & ALIAS)

    @property
    def has_due_price_changes(self) -> bool:
        return len(self._price_changes) > 0 and self._price_changes[0]["at"] <= time.time()

    def rows_of(self, shopids: Sequence[str], itemids: Sequence[str]) -> NDArray[np.int32]:
        """A shop's own row, or else that of every shop, or else 0. A SKU gives its product's."""
        if not self._has_shops:
            rows = self._find(columns.key_hashes(repeat(EVERY_SHOP, len(itemids)), itemids))
        else:
            rows = self._find(columns.key_hashes(shopids, itemids))
            if self._flags_seen & SHARED and len(missing := np.flatnonzero(rows == 0)):
                others = [itemids[place] for place in missing.tolist()]
                rows[missing] = self._find(columns.key_hashes([EVERY_SHOP] * len(others), others))
        if self._flags_seen & ALIAS and len(skus := np.flatnonzero(self.flags[rows] & ALIAS)):
            products = self._find(self.columns["family"][rows[skus]])
            rows[skus] = np.where(products, products, rows[skus])
        return rows

    def row_of(self, shopid: str, itemid: str) -> int:
        """As `rows_of`, without the cost of arrays."""
        row = self._has_shops and self._find_one(columns.id_hash(f"{shopid}\0{itemid}"))
        row = row or self._find_one(columns.id_hash(f"{EVERY_SHOP}\0{itemid}"))
        if self.flags.item(row) & ALIAS:
            return self._find_one(self.columns["family"].item(row)) or row
        return row

    def product_ids(self, shopids: Sequence[str], itemids: Sequence[str]) -> list[str]:
        """Those items, with each SKU changed for its product."""
        return self.product_ids_at(self.rows_of(shopids, itemids), itemids)

    def product_ids_at(self, rows: Ints, itemids: Sequence[str]) -> list[str]:
        """The same, for items whose rows have been looked up."""
        hashes = self.columns["item"].data
        return [
            self.shown(row).itemid if row and hashes[row] != columns.id_hash(itemid) else itemid
            for row, itemid in zip(rows.tolist(), itemids, strict=True)
        ]

    def variants_of(self, names: Sequence[Key], most: int) -> dict[int, list[str]]:
        """By the place of each name that is a group's, its other items, those on sale first.

        The groups have equal shares of `most`.
        """
        if not self._flags_seen & GROUPED:
            return {}
        hashes, rows = self._variants = self._variants or self._rows_by_group()
        wanted = np.array([columns.id_hash(itemid) for _, itemid in names], np.uint64)
        starts, stops = (hashes.searchsorted(wanted, side) for side in ("left", "right"))
        places, found = np.flatnonzero(starts < stops).tolist(), {}
        for place in places:
            own = rows[starts[place] : stops[place]]
            shops = self.columns["shop"][own]
            own = own[(shops == 0) | (shops == np.uint64(columns.id_hash(names[place][0])))]
            own = own[np.argsort(self.flags[own] & UNAVAILABLE, kind="stable")]
            if some := own[: most // len(places)].tolist():
                found[place] = list(dict.fromkeys(self.shown(row).itemid for row in some))
        return found

    def row_in_any_shop(self, itemid: str) -> int:
        """That of every shop, unless only some shop's own row has a title."""
        if self.shown(shared := self.row_of(EVERY_SHOP, itemid)).title:
            return shared
        rows = self.rows_with("item", columns.id_hash(itemid), _SHOPS_TRIED)
        titled = (row for row in rows if self.shown(row).title)
        return next(titled, shared or next(iter(rows), 0))

    def rows_with(self, column: str, value: int, most: int) -> list[int]:
        """The first rows that have that hash in one of the columns `OF_TEXTS`."""
        # The file is read, since each page that is looked at through the map would stay in memory.
        wanted, start, count = np.uint64(value), self._file.start_of(column), self._file.header.rows
        candidates = [np.flatnonzero(self.flags[: self.size] & REWRITTEN != 0)]
        for first in range(0, count, _ROWS_READ_AT_ONCE):
            data = self._file.read(8 * min(_ROWS_READ_AT_ONCE, count - first), start + 8 * first)
            candidates.append(first + np.flatnonzero(np.frombuffer(data, np.uint64) == wanted))
        rows = np.unique(np.concatenate(candidates))
        rows = rows[(self.columns[column][rows] == wanted) & (self.flags[rows] & UNKNOWN == 0)]
        return list(rows[:most].tolist())

    def is_available(self, row: int) -> bool:
        return not self.flags[row] & UNAVAILABLE

    def shown(self, row: int) -> Shown:
        if (packed := self._shown.get(row)) is None:
            if not row:
                return _NOT_SHOWN
            start = self._shown_ends[row - 1]
            packed = self._file.read(self._shown_ends[row] - start, self._shown_start + start)
        return columns.unpack_shown(packed)

    def details_of(self, names: list[Key], rows: Mapping[Key, int] | None) -> list[Details]:
        """`rows` are theirs, if they have been looked up. Most lists have the same few items."""
        if len(known := self._details) > _DETAILS_REMEMBERED:
            known.clear()
        if missing := [name for name in names if name not in known]:
            if rows is None:
                found = self.rows_of(*zip(*missing, strict=True)).tolist()
            else:
                found = [rows[name] for name in missing]
            known.update(zip(missing, map(self.details, found), strict=True))
        return [known[name] for name in names]

    def details(self, row: int) -> Details:
        """What any page may see."""
        shown, price, old_price = self.shown(row), self._prices[row], self._old_prices[row]
        category = shown.category
        return (
            shown.title,
            shown.picture,
            shown.link,
            price if price == price else None,
            old_price if old_price == old_price else None,
            shown.brand,
            self.placements.labels_of_ids.get(category, category),
            self._public_attributes(row, shown) if self.state.schema.public else None,
        )

    def newest(self) -> Ints:
        """The rows of some thousands of the newest items, newest first."""
        return self._newest

    def make_room_for(self, state: CatalogState) -> None:
        """Add a column for each new attribute."""
        for name, of_type in columns.types_of(state.schema).items():
            if name not in self.columns:
                self.columns[name] = columns.empty_column(len(self.flags), of_type)

    def prepare(self, products: Sequence[Product], state: CatalogState) -> Change:
        """`products` are distinct. Each change must be committed before the next is prepared."""
        keys = columns.keys_of(products)
        rows = self._find(keys, with_unknown=True).astype(np.int64)
        new = np.flatnonzero(rows == 0)
        rows[new] = self.size + np.arange(len(new))
        differs = (self.columns["digest"][rows] != columns.digests(products)) | (rows >= self.size)
        values = columns.changing_columns(products, keys)
        differs |= (values["flags"] ^ self.flags[rows]) & UNKNOWN != 0
        values["flags"] |= self.flags[rows] & REWRITTEN | differs * np.uint8(REWRITTEN)
        rewritten = [products[place] for place in np.flatnonzero(differs).tolist()]
        self._names |= {columns.id_hash(name): name for one in rewritten for name in one.category}
        new = new[np.argsort(keys[new])]
        at = self._new_keys.hashes.searchsorted(keys[new])
        of_others = self._price_changes[~np.isin(self._price_changes["row"], rows)]
        exist = values["flags"][differs] & UNKNOWN == 0
        return Change(
            rows,
            values,
            columns.in_order_of_time(of_others, columns.price_changes(products, rows.tolist())),
            rows[differs],
            columns.text_columns(rewritten, state.schema, *self.sets.values()),
            dict(zip(rows[differs].tolist(), map(columns.pack_shown, rewritten), strict=True)),
            self.text.prepare(rewritten, rows[differs]) if rewritten else None,
            _Keys(
                np.insert(self._new_keys.hashes, at, keys[new]),
                np.insert(self._new_keys.rows, at, rows[new]),
            ),
            self.words.prepare(rewritten, rows[differs], exist),
            self._shops_after(rewritten, rows[differs], exist),
        )

    def commit(self, change: Change) -> None:
        redated = change.rows[self.columns["recency"][change.rows] != change.values["recency"]]
        reflagged = (self.flags[change.rows] ^ change.values["flags"]) & ~np.uint8(UNAVAILABLE)
        self._shown |= change.shown  # first, since a search reads from another thread
        for rows, given in (change.rows, change.values), (change.rewritten, change.text_values):
            for name, values in given.items():
                # A page of the file that is written to takes memory of its own.
                if (column := self.columns[name])[rows].tobytes() != values.tobytes():
                    column[rows] = values
        self.size = max(self.size, int(change.rows.max()) + 1)
        self.words.new_texts, self.shops = change.searched, change.shops
        self._new_keys, self._price_changes = change.new_keys, change.price_changes
        self.make_due_price_changes()
        self._note_flags(change.values["flags"])
        if len(redated):
            self._keep_newest(np.union1d(self._newest, redated))
        self._note_change()
        if change.text:
            self.text.commit(change.text)
            self._variants = None
        if change.text or len(redated) or reflagged.any():
            self.text_version, self.until_text_change = self.text_version + 1, Cache()

    def make_due_price_changes(self) -> None:
        """Start and end sales, with no need of the database. It counts as a commit."""
        if self.has_due_price_changes:
            count = self._price_changes["at"].searchsorted(time.time(), side="right")
            latest_first = self._price_changes[:count][::-1]
            rows, places = np.unique(latest_first["row"], return_index=True)
            for name in "price", "old_price":
                self.columns[name][rows] = latest_first[name][places]
            self._price_changes = self._price_changes[count:]
            self._note_change()

    def prepare_placements(self, state: CatalogState, tree: list[Link] | None) -> Placements:
        """Once a revision's changes are committed. `tree` is None if it is the same."""
        old, sets = self.placements, self.sets["category"]
        if state.placed_at == self.state.placed_at:
            return old
        is_used = np.zeros(len(sets), bool)
        is_used[self.columns["category"][: self.size]] = True
        used = np.unique(sets.values[np.repeat(is_used[1:], np.diff(sets.ends))])
        names, tree = (
            {self._names[value] for value in used.tolist()},
            old.tree if tree is None else tree,
        )
        return old if (names, tree) == (old.names, old.tree) else Placements(tree, names, sets)

    def commit_state(self, state: CatalogState, placements: Placements) -> None:
        if placements is not self.placements:
            self.text_version, self.until_text_change = self.text_version + 1, Cache()
        self.state, self.placements = state, placements
        self._mark_unknown_items()
        self._note_change()

    def _shops_after(self, products: list[Product], rows: Ints, exist: Mask) -> Counter[str]:
        existed = (rows < self.size) & (self.flags[rows] & UNKNOWN == 0)
        if np.array_equal(existed, exist):
            return self.shops
        shopids = [one.shopid for one in products]
        return self.shops + Counter(compress(shopids, exist)) - Counter(compress(shopids, existed))

    def _rows_by_group(self) -> _Keys:
        """Less the item that has the group's own id."""
        rows = np.flatnonzero(self.flags[: self.size] & (GROUPED | ALIAS) == GROUPED)
        rows = rows[self.columns["family"][rows] != self.columns["item"][rows]]
        rows = rows[np.argsort(self.columns["family"][rows], kind="stable")]
        return _Keys(self.columns["family"][rows], rows.astype(np.int32))

    def _public_attributes(self, row: int, shown: Shown) -> dict[str, str | float | bool] | None:
        schema, stock = self.state.schema, self.columns["stock"].item(row)
        texts = columns.unpack_attributes(shown.attributes)
        values = {"stock": stock if stock == stock else None} | {
            name: value_of(texts[name], kind) for name, kind in schema.attributes if name in texts
        }
        return {n: value for n in schema.public if (value := values.get(n)) is not None} or None

    def _find(self, keys: columns.Hashes, with_unknown: bool = False) -> NDArray[np.int32]:
        rows = self._keys.find(keys)
        if len(self._new_keys.rows) > 1:
            rows += self._new_keys.find(keys)
        if self._flags_seen & UNKNOWN and not with_unknown:
            rows[self.flags[rows] & UNKNOWN != 0] = 0
        return rows

    def _find_one(self, key: int) -> int:
        row = self._keys.find_one(key) or self._new_keys.find_one(key)
        return 0 if self.flags.item(row) & UNKNOWN else row

    def _note_change(self) -> None:
        self.version, self.until_change, self._details = self.version + 1, Cache(), {}

    def _mark_unknown_items(self) -> None:
        """Row 0 stands for every item that the catalog lacks."""
        unlisted = UNAVAILABLE * (self.state.schema.unknown_items == "hide")
        self.flags[0] = self.flags.item(0) & ~UNAVAILABLE | unlisted
        self._flags_seen |= unlisted

    def _note_flags(self, flags: NDArray[np.uint8]) -> None:
        self._flags_seen |= int(np.bitwise_or.reduce(flags))
        self._has_shops |= not (flags & SHARED).all()

    def _keep_newest(self, rows: Ints) -> None:
        recency = self.columns["recency"][rows]
        kept = recency >= self._oldest_of_newest
        self._newest: Ints = rows[kept][np.argsort(recency[kept])[::-1]]


def read_catalog(connection: sa.Connection) -> Catalog:
    """As it is in that transaction, for a command. Its file is gone once it is no longer used."""
    moment, tree = stored_catalog.read_moment(connection), stored_catalog.read_tree(connection)
    with tempfile.NamedTemporaryFile(prefix="tinyrec-catalog-") as file:
        products = stored_catalog.read_all(connection, by_id=True)
        write_index(file, moment, tree, products, lambda _: None)
        return Catalog(IndexFile(Path(file.name)))
