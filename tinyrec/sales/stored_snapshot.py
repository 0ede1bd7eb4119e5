"""The snapshot in the database, from which a process starts in place of reading every sale.

It is only a copy of what the ledger says. One that cannot be used is ignored, and written again.
"""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from tinyrec.background import Outage, Poller
from tinyrec.readers.progress import Progress, Unwatched
from tinyrec.sales import ledger
from tinyrec.sales.ledger import LedgerState
from tinyrec.sales.live_standings import SNAPSHOT_OUTAGE, SNAPSHOT_SECONDS
from tinyrec.sales.snapshot import (
    Head,
    Position,
    Snapshot,
    UnusableSnapshotError,
    pack,
    unpack_head,
    unpack_totals,
)
from tinyrec.sales.windows import BEFORE_ALL
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.documents import make_row
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.records import next_stamp
from tinyrec.storage.database.tables import document_parts, documents

NAME = "sales_snapshot"
FEWEST_ROWS = 200_000
"""So few are read in a moment, and need no snapshot."""

_STAGE = "Adding up the sales"
_OURS = document_parts.c.name == NAME
_log = logging.getLogger(__name__)


def most_rows_behind(listings: int) -> int:
    """A snapshot is due once a start would read so many rows, which takes as long as it does."""
    return max(FEWEST_ROWS, listings // 2)


class StoredSnapshot:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unusable: bytes | None = None
        """The head of a snapshot that turned out to be unusable when all of it was read."""

    def read_at(
        self, connection: sa.Connection, state: LedgerState, now: float, progress: Progress
    ) -> Snapshot | None:
        """The stored snapshot, moved to `now` and the ledger's end. Nothing, if none is usable."""
        query = sa.select(document_parts.c.data).where(_OURS).order_by(document_parts.c.part)
        if not (parts := connection.scalars(query).all()):
            return None
        try:
            position = (head := unpack_head(parts[0])).position_in(state)
            if not position.can_go_on(state):
                return None
            stored = Snapshot(unpack_totals(head, parts[1:]), position)
            if moved := stored.moved(connection, Position.at_end(state, now), progress):
                return moved
            raise UnusableSnapshotError("of other sales than the ledger has")
        except UnusableSnapshotError as error:
            _log.warning("the snapshot of the sales is %s, so every sale is read", error)
            self._unusable = parts[0]
            return None

    def store_if_due(self, snapshot: Snapshot) -> None:
        """For a process that has the totals already."""
        if snapshot.position.rows < FEWEST_ROWS:
            return
        with self._database.reading() as connection:
            first, state = _first_part(connection), ledger.read_state(connection)
            is_due = self._is_due(connection, self._usable(first, state), snapshot.position)
        if is_due and snapshot.position.can_go_on(state):
            self._replace(first, snapshot)

    def renew_if_due(self, now: float, progress: Progress, slack: int = 1) -> None:
        """For a process that has no totals. It lets the snapshot get `slack` times as stale."""
        with self._database.reading() as connection:
            first, state = _first_part(connection), ledger.read_state(connection)
            head, end = self._usable(first, state), Position.at_end(state, now)
            if not (end.can_go_on(state) and self._is_due(connection, head, end, slack)):
                return
            snapshot = None
            if head:
                progress.begin(_STAGE, ledger.rows_between(connection, head.moment, end.moment))
                snapshot = self.read_at(connection, state, now, progress)
            if not snapshot:
                progress.begin(_STAGE, ledger.rows_between(connection, BEFORE_ALL, end.moment))
                snapshot = Snapshot.of_every_sale(connection, end, progress)
        self._replace(first, snapshot)

    def renew_before_purge(self, purged: LedgerState, now: float, held: Snapshot | None) -> None:
        """Move it past the sales that are about to go, while they can still be read.

        `purged` is the state as it will be. `held` are the process's own totals, if it has any.
        """
        with self._database.reading() as connection:
            first, state = _first_part(connection), ledger.read_state(connection)
            if not self._usable(first, state) or self._usable(first, purged):
                return
            if not (held and held.position.can_go_on(purged)):
                held = self.read_at(connection, state, now, Unwatched())
        if held:
            self._replace(first, held)

    def _usable(self, first: bytes | None, state: LedgerState) -> Head | None:
        """As far as its head can tell."""
        if first is None or first == self._unusable:
            return None
        try:
            head = unpack_head(first)
        except UnusableSnapshotError:
            return None
        return head if head.position_in(state).can_go_on(state) else None

    def _is_due(
        self, connection: sa.Connection, head: Head | None, end: Position, slack: int = 1
    ) -> bool:
        if head is None:
            return end.rows >= FEWEST_ROWS
        if head.batch > end.moment.batch:
            return False  # another process is further on
        behind = end.rows - head.rows + ledger.rows_at_edges(connection, head.moment, end.moment)
        return behind >= slack * most_rows_behind(head.listings)

    def _replace(self, first: bytes | None, snapshot: Snapshot) -> None:
        """Unless another process has replaced the one that began with `first`.

        It is packed before the transaction, which does not take the lock of the sales' writers.
        """
        rows = [{"name": NAME, "part": n, "data": data} for n, data in enumerate(pack(snapshot))]
        with self._database.writing() as connection:
            make_row(connection, NAME)  # first, since it takes the lock
            state = ledger.read_state(connection)
            if _first_part(connection) != first or not snapshot.position.can_go_on(state):
                return
            ours = documents.c.name == NAME
            connection.execute(documents.update().where(ours).values(stamp=next_stamp("")))
            # By whole keys: MySQL would lock the gap after a range, where other documents grow.
            part = document_parts.c.part
            if old := [{"old": n} for n in connection.scalars(sa.select(part).where(_OURS))]:
                one = document_parts.delete().where(_OURS, part == sa.bindparam("old"))
                connection.execute(one, old)
            connection.execute(document_parts.insert(), rows)
        self._unusable = None


def renew_after_load(database: Database, progress: Progress, note: Callable[[str], None]) -> None:
    """The sales are stored by now, so a failure here must not fail the load."""
    try:
        StoredSnapshot(database).renew_if_due(time.time(), progress)
    except DatabaseError as error:
        note(f"The sales are stored, but a server's next start will be slower: {error}")


def renewing_poller(database: Database, say: Callable[[str], None]) -> Poller:
    """For a process that keeps adding sales. A mixer renews more cheaply, so it is given time."""
    stored = StoredSnapshot(database)
    return Poller(
        lambda: stored.renew_if_due(time.time(), Unwatched(), slack=2),
        (DatabaseError,),
        Outage(*SNAPSHOT_OUTAGE, say=say),
        SNAPSHOT_SECONDS,
    )


def _first_part(connection: sa.Connection) -> bytes | None:
    query = sa.select(document_parts.c.data).where(_OURS).order_by(document_parts.c.part)
    first: bytes | None = connection.scalar(query.limit(1))
    return first
