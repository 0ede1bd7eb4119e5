"""Bring the ranks from one moment to another, reading only what has changed between them."""

from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from database.errors import DatabaseError
from sales_rank import ledger
from sales_rank.best_sellers import BestSellers
from sales_rank.catalog import read_catalog
from sales_rank.members import Members
from sales_rank.ranks import Ranks
from sales_rank.totals import Totals
from sales_rank.windows import BEFORE_ALL, LENGTHS, Moment


@dataclass(frozen=True)
class Standings:
    ranks: Ranks
    state: ledger.State
    moment: Moment
    as_of: datetime
    best_sellers: BestSellers

    @property
    def stamp(self) -> str:
        """Standings of one ledger that have the same stamp give the same answers."""
        return f"{self.moment.minute} {self.moment.batch} {self.state.catalog}"


def advance(
    connection: sa.Connection, old: Standings | None, now: float, batch: int | None = None
) -> Standings:
    """`now` may lie either way. Sales of batches after `batch` are left out."""
    state = ledger.read_state(connection)
    moment = Moment(int(now // 60), state.batch if batch is None else batch)
    check_detail(state, now)
    if old and not _can_go_on(old, state):
        old = None
    totals, start = (old.ranks.totals, old.moment) if old else (Totals(), BEFORE_ALL)
    if old and old.state.catalog == state.catalog:
        members = old.ranks.members
    else:
        members = Members(read_catalog(connection), totals.items)
    totals = totals.moved(start, moment, ledger.read_between(connection, start, moment))
    is_same = old and totals is old.ranks.totals and members is old.ranks.members
    ranks = old.ranks if old and is_same else Ranks(totals, members)
    best_sellers = old.best_sellers if old and is_same else BestSellers(ranks)
    return Standings(ranks, state, moment, datetime.fromtimestamp(int(now), UTC), best_sellers)


def earliest_minute(state: ledger.State) -> int:
    """Before it, a month would reach into detail that has been purged."""
    return state.purged_before + LENGTHS["month"] - 1 if state.purged_before else 0


def check_detail(state: ledger.State, now: float) -> None:
    if now < 60 * earliest_minute(state):
        first = datetime.fromtimestamp(60 * earliest_minute(state), UTC)
        raise DatabaseError(f"old sales were purged, so there are no ranks before {first:%FT%RZ}")


def _can_go_on(old: Standings, state: ledger.State) -> bool:
    """Not after a restore, nor after a purge of anything that was still to be added or retired."""
    return (
        old.state.ledger == state.ledger
        and old.state.batch <= state.batch
        and old.moment.batch >= state.purged_batch
        and old.moment.minute >= earliest_minute(state)
    )
