"""The documents that hold the rules and slots, and the items' details."""

import sqlalchemy as sa
from alembic import op

from tinyrec.storage.database.migrations.table_defaults import BLOB, create

revision = "2"
down_revision = "1"


def upgrade() -> None:
    documents = create(
        "documents",
        sa.Column("name", sa.String(32), primary_key=True),
        sa.Column("stamp", sa.String(32), nullable=False),
    )
    create(
        "document_parts",
        sa.Column("name", sa.String(32), primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("data", BLOB, nullable=False),
    )
    if op.get_bind().scalar(sa.select(documents.c.name)) is None:
        op.bulk_insert(documents, [{"name": name, "stamp": ""} for name in ("rules", "details")])
