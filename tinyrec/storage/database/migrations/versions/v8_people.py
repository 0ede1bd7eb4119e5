"""The buyer, order and price of sales, people's histories and erasures, and carts in reports."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from tinyrec.storage.database.migrations.table_defaults import (
    BLOB,
    add_column,
    binary,
    create,
    numbers,
)

revision = "8"
down_revision = "7"

_DIGEST = sa.LargeBinary().with_variant(mysql.BINARY(16), "mysql")


def upgrade() -> None:
    """MySQL commits at each change of a table, so each step can tell whether it has been done."""
    create(
        "sales_lines",
        sa.Column("digest", _DIGEST, primary_key=True, nullable=False),
        *(binary(name, 128) for name in ("buyer", "order_id", "shop", "item")),
        *numbers("time", "quantity", "price", "state", "origin"),
        binary("order_item", 8),
        with_rowid=False,
    )
    known = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes("sales_lines")}
    for columns in ["buyer", "time"], ["order_item"]:
        if (name := f"sales_lines_by_{columns[0]}") not in known:
            op.create_index(name, "sales_lines", columns)
    create(
        "people_history",
        binary("person", 128, key=True),
        sa.Column("data", BLOB, nullable=False),
        *numbers("day"),
    )
    create(
        "people_forgotten",
        sa.Column("digest", _DIGEST, primary_key=True, nullable=False),
        *numbers("time"),
        with_rowid=False,
    )
    for table, name in (
        ("sales_state", "line_changes"),
        ("sales_state", "line_origins"),
        ("event_counts", "carts"),
        ("event_state", "unread_blocks"),
    ):
        add_column(table, sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.execute(
        "UPDATE event_state SET unread_blocks = (SELECT COALESCE(MAX(id), 0) FROM event_blocks)"
    )
    # A shop with both order events and other sales may have no order ids to match them by.
    op.execute(
        "UPDATE event_state SET feeds_sales = 1 WHERE NOT EXISTS (SELECT 1 FROM event_lines) "
        "OR NOT EXISTS (SELECT 1 FROM sales_keys)"
    )
