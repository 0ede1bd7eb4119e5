"""The ledger of sales, the catalog, and the checkpoints of `sales follow`."""

import secrets

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from tinyrec.storage.database.migrations.table_defaults import BLOB, create

revision = "1"
down_revision = None

_DIGEST = sa.LargeBinary().with_variant(mysql.BINARY(16), "mysql")


def upgrade() -> None:
    counts = ("batch", "sales", "units", "catalog", "purged_before", "purged_batch")
    state = create(
        "sales_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("ledger", sa.String(32), nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
    )
    create("sales_keys", sa.Column("digest", _DIGEST, primary_key=True), with_rowid=False)
    create(
        "sales_blocks",
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("hour", sa.BigInteger, primary_key=True),
        sa.Column("batch", sa.BigInteger, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("data", BLOB, nullable=False),
        sa.UniqueConstraint("batch", "span", "hour", "part", name="sales_blocks_by_batch"),
    )
    create(
        "sales_catalog",
        sa.Column("name", sa.String(32), primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("data", BLOB, nullable=False),
    )
    create(
        "sales_checkpoints",
        sa.Column("source", sa.String(64), primary_key=True),
        sa.Column("settled", sa.Text, nullable=False),
    )
    if op.get_bind().scalar(sa.select(state.c.id)) is None:
        op.bulk_insert(
            state, [{"id": 1, "ledger": secrets.token_hex(8)} | dict.fromkeys(counts, 0)]
        )
