"""Alembic's entry point. `versions.py` hands it a connection, and holds the lock."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
