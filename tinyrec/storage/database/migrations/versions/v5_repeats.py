"""Keys that tell events with one id apart, and the totals of what was set aside from pages."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from tinyrec.storage.database.migrations.table_defaults import binary, create, numbers

revision = "5"
down_revision = "4"

_DIGEST = sa.LargeBinary().with_variant(mysql.BINARY(16), "mysql")


def upgrade() -> None:
    create(
        "event_keys",
        sa.Column("digest", _DIGEST, primary_key=True, nullable=False),
        *numbers("fingerprint"),
        with_rowid=False,
    )
    create(
        "event_exclusions",
        binary("reason", 32, key=True),
        binary("experiment", 128, key=True),
        *numbers("events"),
        with_rowid=False,
    )
