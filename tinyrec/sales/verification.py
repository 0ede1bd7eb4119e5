"""A recount of every stored sale by brute force, compared with what memory and Redis serve."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import redis
import sqlalchemy as sa
from msgspec import Struct

from tinyrec.catalog.catalog import read_catalog
from tinyrec.catalog.categories import Categories
from tinyrec.catalog.products import EVERY_SHOP, Key, Product
from tinyrec.catalog.stored_catalog import read_all, read_tree
from tinyrec.readers.progress import Progress, Unwatched
from tinyrec.sales import ledger
from tinyrec.sales.ranks import Ranks
from tinyrec.sales.redis_keys import HEAD, RedisKeys
from tinyrec.sales.replies import RankedItem
from tinyrec.sales.standings import Standings, advance, check_detail
from tinyrec.sales.stored_snapshot import StoredSnapshot
from tinyrec.sales.totals import PAST_EVERY_KEY, SHIFT, Totals
from tinyrec.sales.windows import DAY, HOUR, LENGTHS
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.tables import sales_blocks, sales_keys
from tinyrec.storage.database.versions import migrate, stored_version
from tinyrec.storage.redis_clients import connect

WINDOWS = list(LENGTHS)
Rank = list[tuple[str, int]]

EVERY_RANK = 1 << 32
_SHOWN = 5
_MINUTES_BEFORE = (31 * DAY, 8 * DAY, DAY + HOUR, 1, 0)


def by_listing(sales: Iterable[pa.Table], minute: int) -> pa.Table:
    """A row for each shop and item, and a column for each window."""
    ids = dict.fromkeys(["shop", "item"], pa.string())
    total = pa.schema(ids | dict.fromkeys(WINDOWS, pa.int64())).empty_table()
    held = []
    for chunk in sales:
        chunk = chunk.filter(pc.field("minute") <= minute)
        units = {
            window: pc.if_else(pc.greater(chunk["minute"], minute - length), chunk["quantity"], 0)
            for window, length in LENGTHS.items()
        }
        held.append(pa.table({"shop": chunk["shop"], "item": chunk["item"], **units}))
        if sum(map(len, held)) > len(total):
            total, held = summed(pa.concat_tables([total, *held]), ["shop", "item"]), []
    return summed(pa.concat_tables([total, *held]), ["shop", "item"])


def summed(table: pa.Table, keys: list[str]) -> pa.Table:
    sums = table.group_by(keys).aggregate([(window, "sum") for window in WINDOWS])
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def shop_ranks(listings: pa.Table) -> Iterator[tuple[str, Rank]]:
    return _ranks(listings.select(["shop", "item", "day"]))


def category_ranks(listings: pa.Table, connection: sa.Connection) -> Iterator[tuple[str, Rank]]:
    """From the stored rows, and not from the index that the ranks use."""
    products = {one.key: one for some in read_all(connection) for one in some}
    placed_in = {name for one in products.values() for name in one.category}
    categories = Categories(read_tree(connection), placed_in)
    names = zip(listings["shop"].to_pylist(), listings["item"].to_pylist(), strict=True)
    own = pa.array([_categories_of(*name, products) for name in names], pa.list_(pa.string()))
    placements = pa.table({"listing": own.value_parent_indices(), "category": own.flatten()})
    written: dict[str | None, list[str]] = {}
    for name in placed_in:
        written.setdefault(categories.find(name), []).append(name)
    pairs = []
    for top in categories.labels:
        below, unvisited = {top}, [top]
        while unvisited:
            children = set(categories.children.get(unvisited.pop(), ())) - below
            below |= children
            unvisited += children
        pairs += [(top, name) for category in below for name in written.get(category, ())]
    columns = [pa.array([pair[side] for pair in pairs], pa.string()) for side in (0, 1)]
    inside = placements.join(pa.table(columns, ["top", "category"]), "category")
    members = inside.group_by(["top", "listing"]).aggregate([])
    sold = listings.select(["item", "week"]).take(members["listing"])
    sums = sold.append_column("top", members["top"]).group_by(["top", "item"])
    return _ranks(sums.aggregate([("week", "sum")]).select(["top", "item", "week_sum"]))


def _categories_of(shopid: str, itemid: str, products: dict[Key, Product]) -> tuple[str, ...]:
    found = products.get((shopid, itemid)) or products.get((EVERY_SHOP, itemid))
    if found and found.alias_of:
        found = products.get((found.shopid, found.alias_of), found)
    return found.category if found else ()


def _ranks(table: pa.Table) -> Iterator[tuple[str, Rank]]:
    table = table.rename_columns(["of", "item", "sold"]).filter(pc.field("sold") > 0)
    table = table.sort_by([("of", "ascending"), ("sold", "descending"), ("item", "ascending")])
    runs = pc.run_end_encode(table["of"].combine_chunks())
    bounds = pairwise([0, *runs.run_ends.to_pylist()])
    for name, (start, end) in zip(runs.values.to_pylist(), bounds, strict=True):
        rows = table.slice(start, end - start)
        yield name, list(zip(rows["item"].to_pylist(), rows["sold"].to_pylist(), strict=True))


class Check(Struct):
    subject: str
    compared: int = 0
    wrong: int = 0
    examples: list[str] = []

    def compare(self, name: str, found: object, expected: object) -> None:
        self.compared += 1
        if found != expected:
            self.differs(name, found, expected)

    def compare_ranks(self, name: str, found: Rank, expected: Rank) -> None:
        self.compared += 1
        if found != expected:
            pairs = enumerate(zip_longest(found, expected), 1)
            rank, (ours, theirs) = next((n, pair) for n, pair in pairs if pair[0] != pair[1])
            self.differs(f"{name}, rank {rank}", ours, theirs)

    def differs(self, name: str, found: object, expected: object) -> None:
        self.wrong += 1
        self.examples = [*self.examples, f"{name}: {found!r}, but should be {expected!r}"][:_SHOWN]


class Verified(Struct):
    as_of: datetime
    sales: int
    checks: list[Check]


def verify(database: Database, now: float, progress: Progress) -> tuple[Verified, Standings]:
    """All of it reads the database at one moment, so sales may arrive meanwhile."""
    if not stored_version(database):
        raise DatabaseError(f"{database}: no sales are loaded. Run `tinyrec sales load`")
    migrate(database)
    with database.reading() as connection:
        standings = _by_steps(connection, now, progress)
        ranks, stored = standings.ranks, Check("totals of the ledger")
        sales = _audited(connection, stored, progress)
        listings = by_listing(sales, standings.moment.minute)
        by_category = category_ranks(listings, connection)
        snapshot = StoredSnapshot(database).read_at(connection, standings.state, now, Unwatched())
    shops, categories = ranks.totals.shops.ids, ranks.members.categories.labels
    progress.begin("Comparing", len(shops) + len(categories))
    items = summed(listings, ["item"])
    by_shop = shop_ranks(listings)
    checks = [
        stored,
        _check_windows("items' sales", items, ranks.totals),
        _check_windows("items' sales in a shop", listings, ranks.totals),
        _check_ranks("shops' ranks", shops, partial(top_of, ranks), by_shop, progress),
        _check_ranks(
            "categories' ranks", categories, partial(rank_of, ranks), by_category, progress
        ),
    ]
    if snapshot:
        checks.append(_check_snapshot(listings, snapshot.totals))
    return Verified(standings.as_of, standings.state.sales, checks), standings


def top_of(ranks: Ranks, shopid: str) -> Rank:
    return _pairs(ranks.top(shopid, EVERY_RANK))


def rank_of(ranks: Ranks, category: str) -> Rank:
    return _pairs(ranks.page(category, 0, EVERY_RANK)[0])


def _pairs(entries: list[RankedItem]) -> Rank:
    return [(entry.itemid, entry.sold) for entry in entries]


def _by_steps(connection: sa.Connection, now: float, progress: Progress) -> Standings:
    """Arrive as a server does, with minutes entering and leaving and with sales coming late."""
    state = ledger.read_state(connection)
    check_detail(state, now)
    progress.begin("Advancing the windows", len(_MINUTES_BEFORE))
    standings, catalog = None, read_catalog(connection)
    for step, minutes in enumerate(_MINUTES_BEFORE, 1):
        batch = max(state.purged_batch, state.batch * step // len(_MINUTES_BEFORE))
        then = max(now - 60 * minutes, 60 * state.earliest_minute)
        standings = advance(connection, standings, catalog, then, batch)
        progress.advance(1)
    assert standings
    return standings


def _audited(connection: sa.Connection, check: Check, progress: Progress) -> Iterator[pa.Table]:
    """Every block, while checking that none has been lost or altered."""
    state = ledger.read_state(connection)
    keys = connection.scalar(sa.select(sa.func.count()).select_from(sales_keys))
    size = int(connection.scalar(sa.select(sa.func.sum(sales_blocks.c.size))) or 0)
    progress.begin("Recounting", size)
    rows = units = 0
    for chunk in ledger.read_blocks(connection, sa.true()):
        rows, units = rows + len(chunk), units + pc.sum(chunk["quantity"]).as_py()
        progress.advance(len(chunk))
        yield chunk
    check.compare("keys", keys, state.sales + state.spare_keys)
    check.compare("stored sales", rows, size if state.purged_before else state.rows)
    check.compare("units", units, state.units)


def _check_windows(subject: str, expected: pa.Table, totals: Totals) -> Check:
    check = Check(subject, compared=len(expected))
    items = totals.items.number(expected["item"])
    if "shop" in expected.column_names:
        found = totals.by_shop.at(totals.shops.number(expected["shop"]) << SHIFT | items)
    else:
        unknown = len(totals.items.ids) - totals.by_item.shape[1]
        found = np.pad(totals.by_item, [(0, 0), (0, unknown)])[:, items].T
    wanted = np.column_stack([expected[window].to_numpy() for window in WINDOWS])
    names = expected.drop_columns(WINDOWS)
    for row in np.flatnonzero((found != wanted).any(axis=1)).tolist():
        check.differs(
            str(names.slice(row, 1).to_pylist()[0]), found[row].tolist(), wanted[row].tolist()
        )
    return check


def _check_snapshot(listings: pa.Table, totals: Totals) -> Check:
    """It must also have no sales of a listing that the ledger lacks."""
    check = _check_windows("the stored snapshot", listings, totals)
    found = np.count_nonzero(totals.by_shop.between(0, PAST_EVERY_KEY).rows)
    expected = sum(np.count_nonzero(listings[window].to_numpy()) for window in WINDOWS)
    check.compare("totals other than 0", int(found), int(expected))
    return check


def _check_ranks(
    subject: str,
    names: Iterable[str],
    served: Callable[[str], Rank],
    expected: Iterable[tuple[str, Rank]],
    progress: Progress,
) -> Check:
    check, empty = Check(subject), set(names)
    for name, rank in expected:
        check.compare_ranks(repr(name), served(name), rank)
        empty.discard(name)
        progress.advance(1)
    for name in sorted(empty):
        check.compare_ranks(repr(name), served(name), [])
    return check


def check_sorted_sets(
    url: str, database: Database, standings: Standings, pinned: float | None, progress: Progress
) -> Check | None:
    """Nothing, if Redis holds no whole ranks of this catalog. A server may be writing meanwhile."""
    layout, ranks = RedisKeys(standings.state.ledger, pinned), standings.ranks
    sets: list[tuple[str, Callable[[Ranks, str], Rank], str]] = [
        *((layout.shop(shop), top_of, shop) for shop in ranks.totals.shops.ids),
        *((layout.category(name), rank_of, name) for name in ranks.members.categories.labels),
    ]
    check = Check("sorted sets in Redis")
    progress.begin("Reading Redis", len(sets))
    with closing(connect(url)) as client:
        for key, served, name in sets:
            stamp, members = _read(client, layout.stamp, key)
            if stamp and stamp != standings.stamp:
                minute, batch, _ = map(int, stamp.split())
                with database.reading() as connection:
                    catalog = standings.ranks.members.catalog
                    standings = advance(connection, standings, catalog, 60 * minute, batch)
            if stamp != standings.stamp:
                return None
            found = [(item, -int(score)) for item, score in members if item != HEAD]
            check.compare_ranks(repr(key), found, served(standings.ranks, name))
            progress.advance(1)
    return check


def _read(client: redis.Redis, stamp_key: str, key: str) -> tuple[str, list[tuple[str, float]]]:
    try:
        with client.pipeline() as together:
            together.get(stamp_key)
            together.zrange(key, 0, -1, withscores=True)
            stamp, members = together.execute()
    except redis.RedisError as error:
        raise DatabaseError(f"Redis: {error}") from None
    return stamp, members
