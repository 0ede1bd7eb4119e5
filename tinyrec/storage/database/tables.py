"""The tables as the newest migration leaves them. docs/formats.md says what they hold."""

import sqlalchemy as sa

METADATA = sa.MetaData()
VERSION_TABLE = "tinyrec_version"

sales_state = sa.Table(
    "sales_state",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("ledger", sa.String(32), nullable=False),
    sa.Column("batch", sa.BigInteger, nullable=False),
    sa.Column("sales", sa.BigInteger, nullable=False),
    sa.Column("units", sa.BigInteger, nullable=False),
    sa.Column("purged_before", sa.BigInteger, nullable=False),
    sa.Column("purged_batch", sa.BigInteger, nullable=False),
    *(
        sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        for name in (
            *("spare_keys", "reversed", "first_with_facts", "older_until"),
            *("line_changes", "line_origins"),
        )
    ),
)

sales_keys = sa.Table(
    "sales_keys",
    METADATA,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
    sa.Column("fact", sa.LargeBinary),
)

sales_blocks = sa.Table(
    "sales_blocks",
    METADATA,
    sa.Column("span", sa.Integer, primary_key=True),
    sa.Column("hour", sa.BigInteger, primary_key=True),
    sa.Column("batch", sa.BigInteger, primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("batch", "span", "hour", "part", name="sales_blocks_by_batch"),
)

sales_checkpoints = sa.Table(
    "sales_checkpoints",
    METADATA,
    sa.Column("source", sa.String(64), primary_key=True),
    sa.Column("settled", sa.Text, nullable=False),
)

documents = sa.Table(
    "documents",
    METADATA,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("stamp", sa.String(32), nullable=False),
)

document_parts = sa.Table(
    "document_parts",
    METADATA,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)


def _numbers(*names: str, key: bool = False) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, primary_key=key, autoincrement=False) for name in names]


def _bytes(*names: str, key: bool = False) -> list[sa.Column[bytes]]:
    return [sa.Column(name, sa.LargeBinary, primary_key=key) for name in names]


sales_lines = sa.Table(
    "sales_lines",
    METADATA,
    *_bytes("digest", key=True),
    *_bytes("buyer", "order_id", "shop", "item"),
    *_numbers("time", "quantity", "price", "state", "origin"),
    *_bytes("order_item"),
)
people_history = sa.Table(
    "people_history", METADATA, *_bytes("person", key=True), *_bytes("data"), *_numbers("day")
)
people_forgotten = sa.Table(
    "people_forgotten", METADATA, *_bytes("digest", key=True), *_numbers("time")
)
catalog_items = sa.Table(
    "catalog_items",
    METADATA,
    *_bytes("item", "shop", key=True),
    *_numbers("revision"),
    *_bytes("words", "data"),
)

loads = sa.Table(
    "loads",
    METADATA,
    sa.Column("id", sa.BigInteger, primary_key=True),
    *_numbers("time", "parts"),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("state", sa.String(16), nullable=False),
    sa.Column("summary", sa.String(200), nullable=False),
    *_bytes("about"),
)

load_changes = sa.Table(
    "load_changes", METADATA, *_numbers("load_id", "part", key=True), *_bytes("data")
)

event_log_ends = sa.Table(
    "event_log_ends", METADATA, *_numbers("part", key=True), *_numbers("position")
)

event_log = sa.Table(
    "event_log",
    METADATA,
    *_numbers("part", "position", key=True),
    *_numbers("size", "appended"),
    *_bytes("data"),
)

event_positions = sa.Table(
    "event_positions",
    METADATA,
    sa.Column("log", sa.String(64), primary_key=True),
    *_numbers("part", key=True),
    *_numbers("position"),
)

event_checkpoints = sales_checkpoints.to_metadata(METADATA, name="event_checkpoints")

event_ids = sa.Table("event_ids", METADATA, *_bytes("digest", key=True))

event_keys = sa.Table("event_keys", METADATA, *_bytes("digest", key=True), *_numbers("fingerprint"))

event_exclusions = sa.Table(
    "event_exclusions", METADATA, *_bytes("reason", "experiment", key=True), *_numbers("events")
)

event_blocks = sa.Table(
    "event_blocks",
    METADATA,
    *_numbers("id", key=True),
    *_numbers("day", "size", "earliest", "latest"),
    *_bytes("data"),
)

event_rejects = sa.Table(
    "event_rejects",
    METADATA,
    *_numbers("id", key=True),
    *_numbers("day"),
    *_bytes("origin", "reason", "data"),
)

event_links = sa.Table(
    "event_links", METADATA, *_bytes("visitor", "user", key=True), *_numbers("day")
)

event_clicks = sa.Table(
    "event_clicks",
    METADATA,
    *_bytes("actor", key=True),
    *_numbers("time", key=True),
    *_bytes("item", "place", key=True),
    *_numbers("day"),
)

event_lines = sa.Table(
    "event_lines",
    METADATA,
    *_bytes("line", key=True),
    *_bytes("actor"),
    *_numbers("time", "paid"),
    *_bytes("revenue"),
    *_numbers("click_time"),
    *_bytes("place"),
    *_numbers("day"),
)

event_exposures = sa.Table(
    "event_exposures",
    METADATA,
    *_bytes("actor", "experiment", key=True),
    *_numbers("event_day", key=True),
    *_bytes("variant", key=True),
    *_numbers("first_time", "impressions", "delivered", "clicks", "day"),
)

experiment_summaries = sa.Table(
    "experiment_summaries",
    METADATA,
    *_bytes("name", key=True),
    *_numbers("counted", "was_stopped", "due"),
    *_bytes("data"),
)

event_counts = sa.Table(
    "event_counts",
    METADATA,
    *_numbers("span", "minute", key=True),
    *_bytes("platform", "slot", "strategy", "experiment", "variant", key=True),
    *_numbers("views", "impressions", "delivered", "clicks", "orders", "payments"),
    *_numbers("revenue", "revenue_millionths", "carts"),
)

event_state = sa.Table(
    "event_state",
    METADATA,
    *_numbers("id", key=True),
    *_numbers("counted", "repeated", "set_aside", "counted_at"),
    *_numbers("feeds_sales", "delay_ms", "keep_days", "unread_blocks"),
)
