"""What `forked.py` imports once, in the order in which the command itself would."""

import gc
from importlib import import_module

import click

from mapreduce.library_settings import tune_libraries
from tinyrec_app.cli.main import main, tinyrec

__all__ = ["main"]

tune_libraries()
for name in tinyrec.list_commands(context := click.Context(tinyrec)):
    tinyrec.get_command(context, name)
for name in (
    "alembic.command",
    "mapreduce.learning.learn",
    "pyarrow.parquet",
    "pymysql",
    "redis.asyncio",
    "sqlalchemy.dialects.mysql",
    "sqlalchemy.dialects.sqlite",
    "tinyrec.events.service",
    "tinyrec_app.servers.child",
    "tinyrec_app.servers.event_worker",
    "tinyrec_app.servers.events_process",
    "tinyrec_app.servers.mixer_process",
    "tinyrec_app.servers.recall_process",
):
    import_module(name)
gc.freeze()  # or each fork would copy the pages that its collector walks
