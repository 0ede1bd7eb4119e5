"""The event log, the raw events, what credits an order to a click, and the counts."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from tinyrec.storage.database.migrations.table_defaults import BLOB, binary, create, numbers

revision = "3"
down_revision = "2"

_PARTITIONS = 8
_ACTOR, _ITEM, _PLACE, _LINE, _NAME = 129, 257, 644, 386, 128


def upgrade() -> None:
    _make_log()
    _make_raw_events()
    _make_credit()
    _make_counts()


def _make_log() -> None:
    ends = create("event_log_ends", *numbers("part", key=True), *numbers("position"))
    create(
        "event_log",
        *numbers("part", "position", key=True),
        *numbers("size", "appended"),
        sa.Column("data", BLOB, nullable=False),
    )
    create(
        "event_positions",
        sa.Column("log", sa.String(64), primary_key=True),
        *numbers("part", key=True),
        *numbers("position"),
    )
    create(
        "event_checkpoints",
        sa.Column("source", sa.String(64), primary_key=True),
        sa.Column("settled", sa.Text().with_variant(mysql.LONGTEXT(), "mysql"), nullable=False),
    )
    if op.get_bind().scalar(sa.select(ends.c.part)) is None:
        op.bulk_insert(ends, [{"part": part, "position": 0} for part in range(_PARTITIONS)])


def _make_raw_events() -> None:
    digest = sa.LargeBinary().with_variant(mysql.BINARY(16), "mysql")
    create("event_ids", sa.Column("digest", digest, primary_key=True), with_rowid=False)
    create(
        "event_blocks",
        *numbers("id", key=True),
        *numbers("day", "size", "earliest", "latest"),
        sa.Column("data", BLOB, nullable=False),
    )
    create(
        "event_rejects",
        *numbers("id", key=True),
        *numbers("day"),
        *(sa.Column(name, BLOB, nullable=False) for name in ("origin", "reason", "data")),
    )


def _make_credit() -> None:
    create(
        "event_links",
        binary("visitor", _ACTOR, key=True),
        binary("user", _ACTOR, key=True),
        *numbers("day"),
        with_rowid=False,
    )
    create(
        "event_clicks",
        binary("actor", _ACTOR, key=True),
        *numbers("time", key=True),
        binary("item", _ITEM, key=True),
        binary("place", _PLACE, key=True),
        *numbers("day"),
        with_rowid=False,
    )
    create(
        "event_lines",
        binary("line", _LINE, key=True),
        binary("actor", _ACTOR),
        *numbers("time", "paid"),
        binary("revenue", 40),
        *numbers("click_time"),
        binary("place", _PLACE),
        *numbers("day"),
        with_rowid=False,
    )
    _index("event_links", "user")
    _index("event_lines", "actor", "time")


def _make_counts() -> None:
    names = ("platform", "slot", "strategy", "experiment", "variant")
    create(
        "event_counts",
        *numbers("span", "minute", key=True),
        *(binary(name, _NAME, key=True) for name in names),
        *numbers("views", "impressions", "delivered", "clicks", "orders", "payments"),
        *numbers("revenue", "revenue_millionths"),
        with_rowid=False,
    )
    start = dict.fromkeys(("counted", "repeated", "set_aside", "counted_at", "feeds_sales"), 0)
    start |= {"delay_ms": 0, "keep_days": 90}
    state = create("event_state", *numbers("id", key=True), *numbers(*start))
    if op.get_bind().scalar(sa.select(state.c.id)) is None:
        op.bulk_insert(state, [{"id": 1, **start}])


def _index(table: str, *columns: str) -> None:
    """MySQL has no `CREATE INDEX IF NOT EXISTS`."""
    if not sa.inspect(op.get_bind()).get_indexes(table):
        op.create_index(f"{table}_by_{columns[0]}", table, list(columns))
