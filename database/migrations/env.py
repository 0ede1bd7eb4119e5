"""Alembic's entry point. `database.versions` hands it a connection, and holds the lock."""

from alembic import context

from database.versions import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
