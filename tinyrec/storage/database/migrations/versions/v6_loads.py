"""A fact beside each sale's key, and the log of loads."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from tinyrec.storage.database.migrations.table_defaults import BLOB, add_column, create, numbers

revision = "6"
down_revision = "5"

_ID = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
_FACT = sa.LargeBinary().with_variant(mysql.BINARY(10), "mysql")


def upgrade() -> None:
    add_column("sales_keys", sa.Column("fact", _FACT))
    for name in ("spare_keys", "reversed", "first_with_facts", "older_until"):
        add_column(
            "sales_state", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        )
    create(
        "loads",
        sa.Column("id", _ID, primary_key=True, autoincrement=True),
        *numbers("time", "parts"),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("summary", sa.String(200), nullable=False),
        sa.Column("about", BLOB, nullable=False),
    )
    create(
        "load_changes",
        *numbers("load_id", "part", key=True),
        sa.Column("data", BLOB, nullable=False),
    )
