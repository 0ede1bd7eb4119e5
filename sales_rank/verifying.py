"""Compare what is served with a recount of every stored sale."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import Struct

from database.connections import Database
from database.errors import DatabaseError
from database.tables import sales_blocks, sales_keys
from database.versions import migrate, stored_version
from readers.progress import Progress
from sales_rank import ledger, recount
from sales_rank.catalog import read_catalog
from sales_rank.members import SHIFT
from sales_rank.ranks import Ranks
from sales_rank.replies import Entry
from sales_rank.standings import Standings, advance, check_detail, earliest_minute
from sales_rank.totals import Totals
from sales_rank.windows import DAY, HOUR

EVERY_RANK = 1 << 32
_SHOWN = 5
_MINUTES_BEFORE = (31 * DAY, 8 * DAY, DAY + HOUR, 1, 0)


class Check(Struct):
    subject: str
    compared: int = 0
    wrong: int = 0
    examples: list[str] = []

    def compare(self, name: str, found: object, expected: object) -> None:
        self.compared += 1
        if found != expected:
            self.differs(name, found, expected)

    def compare_ranks(self, name: str, found: recount.Rank, expected: recount.Rank) -> None:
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
    """All of it reads one snapshot, so sales may arrive meanwhile."""
    if not stored_version(database):
        raise DatabaseError(f"{database}: no sales are loaded. Run `tinyrec sales load`")
    migrate(database)
    with database.reading() as connection:
        standings = _by_steps(connection, now, progress)
        ranks, stored = standings.ranks, Check("totals of the ledger")
        sales = _audited(connection, stored, progress)
        listings = recount.by_listing(sales, standings.moment.minute)
        catalog = read_catalog(connection)
    shops, categories = ranks.totals.shops.ids, ranks.members.categories.labels
    progress.begin("Comparing", len(shops) + len(categories))
    items = recount.summed(listings, ["item"])
    by_shop, by_category = recount.shop_ranks(listings), recount.category_ranks(items, catalog)
    checks = [
        stored,
        _check_windows("items' sales", items, ranks.totals),
        _check_windows("items' sales in a shop", listings, ranks.totals),
        _check_ranks("shops' ranks", shops, partial(top_of, ranks), by_shop, progress),
        _check_ranks(
            "categories' ranks", categories, partial(rank_of, ranks), by_category, progress
        ),
    ]
    return Verified(standings.as_of, standings.state.sales, checks), standings


def top_of(ranks: Ranks, shopid: str) -> recount.Rank:
    return _pairs(ranks.top(shopid, EVERY_RANK))


def rank_of(ranks: Ranks, category: str) -> recount.Rank:
    return _pairs(ranks.page(category, 0, EVERY_RANK)[0])


def _pairs(entries: list[Entry]) -> recount.Rank:
    return [(entry.itemid, entry.sold) for entry in entries]


def _by_steps(connection: sa.Connection, now: float, progress: Progress) -> Standings:
    """Arrive as a server does, with minutes entering and leaving and with sales coming late."""
    state = ledger.read_state(connection)
    check_detail(state, now)
    progress.begin("Advancing the windows", len(_MINUTES_BEFORE))
    standings = None
    for step, minutes in enumerate(_MINUTES_BEFORE, 1):
        batch = max(state.purged_batch, state.batch * step // len(_MINUTES_BEFORE))
        then = max(now - 60 * minutes, 60 * earliest_minute(state))
        standings = advance(connection, standings, then, batch)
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
    check.compare("keys", keys, state.sales)
    check.compare("stored sales", rows, size if state.purged_before else state.sales)
    check.compare("units", units, state.units)


def _check_windows(subject: str, expected: pa.Table, totals: Totals) -> Check:
    check = Check(subject, compared=len(expected))
    items = totals.items.number(expected["item"])
    if "shop" in expected.column_names:
        found = totals.by_shop.at(totals.shops.number(expected["shop"]) << SHIFT | items)
    else:
        unknown = len(totals.items.ids) - totals.by_item.shape[1]
        found = np.pad(totals.by_item, [(0, 0), (0, unknown)])[:, items].T
    wanted = np.column_stack([expected[window].to_numpy() for window in recount.WINDOWS])
    names = expected.drop_columns(recount.WINDOWS)
    for row in np.flatnonzero((found != wanted).any(axis=1)).tolist():
        check.differs(
            str(names.slice(row, 1).to_pylist()[0]), found[row].tolist(), wanted[row].tolist()
        )
    return check


def _check_ranks(
    subject: str,
    names: Iterable[str],
    served: Callable[[str], recount.Rank],
    expected: Iterable[tuple[str, recount.Rank]],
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
