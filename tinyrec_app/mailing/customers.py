"""Whom a mailing is for: everyone who is known, or those of a file. They are kept on disk."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import sqlalchemy as sa

from hbase_schema.histories import HISTORIES
from hbase_schema.rows import ORDER_PREFIX, SESSION_PREFIX, USERS, VISITOR_PREFIX, ids_in
from tinyrec.readers import roles
from tinyrec.readers.batch import Sieve
from tinyrec.readers.columns import MissingColumnError
from tinyrec.readers.inputs import GivenFiles, InputFiles
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.report import Report
from tinyrec.readers.roles import ColumnRole
from tinyrec.readers.shapes.csv_header import Table
from tinyrec.readers.values import is_blank, read_ids
from tinyrec.sales.order_lines import LineState
from tinyrec.storage.database.tables import people_history, sales_lines
from tinyrec.storage.stores.live_generation import Snapshot

ROLES = (roles.BUYER.or_else("email_address", "id").needed,)

_BY_USER = FileKind("customer", "Reading the customers", ROLES)
_BY_EMAIL = replace(_BY_USER, roles=(ColumnRole("user", ("email", "email_address"), True),))
_GUESTS = VISITOR_PREFIX, SESSION_PREFIX, ORDER_PREFIX
_IDS_AT_ONCE = 5000
_AS_KNOWN = """SELECT coalesce(
    (SELECT id FROM known WHERE id = ?1),
    (SELECT id FROM known WHERE id = ?1 COLLATE NOCASE AND instr(?1, '@')),
    ?1)"""
"""Mail tools change the letter case of addresses."""


def known_ids(connection: sa.Connection, snapshot: Snapshot | None) -> Iterator[str]:
    """Of every customer with an order, a history or a row in the build, some more than once."""
    found = chain(
        _distinct(connection, sales_lines.c.buyer, sales_lines.c.state != LineState.REMOVED),
        _distinct(connection, people_history.c.person, sa.true()),
        _in_build(snapshot) if snapshot else (),
    )
    return (userid for userid in found if userid and not userid.startswith(_GUESTS))


def _distinct(
    connection: sa.Connection, column: sa.Column[bytes], wanted: sa.ColumnElement[bool]
) -> Iterator[str]:
    """The index gives the ids, so only each one's first wanted row is read."""
    query, last = sa.select(column).distinct().order_by(column).limit(_IDS_AT_ONCE), b""
    while True:
        [ids] = query.where(column > last).subquery().c
        flagged = sa.select(ids, sa.exists().where(column == ids, wanted)).order_by(ids)
        if not (some := connection.execute(flagged).all()):
            return
        yield from (userid.decode() for userid, is_wanted in some if is_wanted)
        last = some[-1][0]


def _in_build(snapshot: Snapshot) -> Iterator[str]:
    for table in filter(snapshot.generation.rows.get, (USERS, HISTORIES)):
        for key in snapshot.reader.keys(table):
            yield snapshot.unless_forgotten(ids_in(key)[0])


class Customers:
    """Distinct ids, in the order of their file, or else of their bytes."""

    def __init__(self, known: Iterable[str]) -> None:
        self._scratch = sqlite3.connect("")  # a temporary file
        self._scratch.execute("CREATE TABLE known (id TEXT PRIMARY KEY) WITHOUT ROWID")
        self._scratch.executemany("INSERT OR IGNORE INTO known VALUES (?)", zip(known))
        self._table, self._order = "known", "id"

    def keep_to(self, files: GivenFiles) -> Report:
        """A file may have both numbers and e-mail addresses. The better known are the ids."""
        choices = {"by_user": _inputs_of(files)}
        if not files.options.columns:
            with suppress(MissingColumnError):
                by_email = InputFiles(files, _BY_EMAIL)
                if by_email.layouts != choices["by_user"].layouts:
                    choices["by_email"] = by_email
        self._scratch.execute("CREATE INDEX any_case ON known (id COLLATE NOCASE)")
        for table, inputs in choices.items():
            self._scratch.execute(f"CREATE TABLE {table} (id TEXT UNIQUE)")
            self._scratch.executemany(
                f"INSERT OR IGNORE INTO {table} {_AS_KNOWN}", zip(_ids_in(inputs))
            )
        self._table, self._order = max(choices, key=self._known_in), "rowid"
        (inputs := choices[self._table]).tell_columns()
        inputs.judge()
        if not len(self):
            raise inputs.nothing_usable()
        return inputs.report

    def __len__(self) -> int:
        return self._count(self._table)

    @property
    def strangers(self) -> int:
        """How many of them have no order, history or row in the build."""
        return len(self) - self._known_in(self._table)

    def in_blocks(self, size: int) -> Iterator[list[str]]:
        rows = self._scratch.execute(f"SELECT id FROM {self._table} ORDER BY {self._order}")
        while some := rows.fetchmany(size):
            yield [userid for (userid,) in some]

    def close(self) -> None:
        self._scratch.close()

    def _known_in(self, table: str) -> int:
        return self._count(f"{table} WHERE id IN known")

    def _count(self, rows: str) -> int:
        return int(self._scratch.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def _inputs_of(files: GivenFiles) -> InputFiles:
    """A file of one column needs no header."""
    try:
        return InputFiles(files, _BY_USER)
    except MissingColumnError:
        if not files.options.columns:
            with suppress(MissingColumnError):
                inputs = InputFiles(files.with_columns({"user": "1"}), _BY_USER)
                shapes = [layout.shape for layout in inputs.layouts.values()]
                if all(isinstance(shape, Table) and shape.names == ["1"] for shape in shapes):
                    return inputs
        raise


def _ids_in(inputs: InputFiles) -> Iterator[str]:
    for batch, report, _, _ in inputs.rows():
        sieve, cells = Sieve(batch, report), batch.columns["user"]
        sieve.leave_out("no id", is_blank(cells))
        yield from sieve.accept("user", read_ids(cells)).filter(sieve.kept).to_pylist()
