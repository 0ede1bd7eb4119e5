"""Alembic's entry point. `versions.py` hands it a connection, and holds the lock."""

from alembic import context

from tinyrec.storage.database.versions import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
