"""The tables as the newest migration leaves them. docs/database.md says what they hold."""

import sqlalchemy as sa

METADATA = sa.MetaData()

sales_state = sa.Table(
    "sales_state",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("ledger", sa.String(32), nullable=False),
    sa.Column("batch", sa.BigInteger, nullable=False),
    sa.Column("sales", sa.BigInteger, nullable=False),
    sa.Column("units", sa.BigInteger, nullable=False),
    sa.Column("catalog", sa.BigInteger, nullable=False),
    sa.Column("purged_before", sa.BigInteger, nullable=False),
    sa.Column("purged_batch", sa.BigInteger, nullable=False),
)

sales_keys = sa.Table(
    "sales_keys",
    METADATA,
    sa.Column("digest", sa.LargeBinary, primary_key=True),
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

sales_catalog = sa.Table(
    "sales_catalog",
    METADATA,
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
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
