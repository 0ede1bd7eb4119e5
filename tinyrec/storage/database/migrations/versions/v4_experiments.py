"""Who has met which variant, and each experiment's summary. The rules may now hold experiments."""

import sqlalchemy as sa

from tinyrec.storage.database.migrations.table_defaults import BLOB, binary, create, numbers

revision = "4"
down_revision = "3"

_ACTOR, _NAME = 129, 128


def upgrade() -> None:
    create(
        "event_exposures",
        binary("actor", _ACTOR, key=True),
        binary("experiment", _NAME, key=True),
        *numbers("event_day", key=True),
        binary("variant", _NAME, key=True),
        *numbers("first_time", "impressions", "delivered", "clicks", "day"),
        with_rowid=False,
    )
    create(
        "experiment_summaries",
        binary("name", _NAME, key=True),
        *numbers("counted", "was_stopped", "due"),
        sa.Column("data", BLOB, nullable=False),
    )
