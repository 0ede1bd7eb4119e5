"""Run the click job inside the test's own process."""

import tempfile
from pathlib import Path

from hbase_schema.rows import ids_in, unpack
from mapreduce.budget import Budget
from mapreduce.clicks import local
from mapreduce.clicks.job import ClickJob, RowSettings
from mapreduce.clicks.outputs import tables_of
from mapreduce.inputs import find_layouts
from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.build import Build
from tinyrec_app.build_inputs import BuildInputs


def log_format(**settings):
    usual = {"anonymous_users": ("", "NA", "null")}
    return LogFormat(**usual | settings)


def click_job(
    window=3600,
    timezone="UTC",
    max_items=2000,
    keep=50,
    strategies=("degree", "session", "popular"),
    event_weights=None,
    **more,
):
    settings = {"max_items_per_user": max_items, "keep": keep, "strategies": strategies, **more}
    log = log_format(timezone=timezone, event_weights=event_weights or {})
    return ClickJob(log, RowSettings(window=window, timezone=timezone, **settings), max_bad=0.05)


def run_locally(job, *arguments):
    reading, tally = local.run_locally(job, *arguments)
    return reading.summary(tally, job)


def run_raw(path, job=None, block_bytes=1 << 24, drive=run_locally):
    """Return the rows by table and key, and the summary."""
    job = job or click_job()
    batches = []
    with tempfile.TemporaryDirectory() as folder:
        layouts = find_layouts([str(path)], job.log)
        budget = Budget(workers=1, block_bytes=block_bytes)
        summary = drive(job, layouts, budget, Path(folder), batches.append, Unwatched())
    rows = {
        table: {}
        for table in ("items", "users", *tables_of(click_job(strategies=BUILT_STRATEGIES).rules))
    }
    last_keys = dict.fromkeys(rows, b"")
    for batch in sorted(batches):
        for row in map(batch.row, range(len(batch.keys))):
            assert row.key > last_keys[batch.table], "batches must be sorted and must not overlap"
            last_keys[batch.table] = row.key
            rows[batch.table][row.key] = row
    return rows, summary


def degree_rows(rows):
    """Those of the default answer, by table and ids."""
    return {
        table: {
            tuple(ids_in(key)): [entry for entry in unpack(row.head + row.tail) if entry.score]
            for key, row in rows[table].items()
        }
        for table in ("items", "users")
    }


def run_job(*arguments, **options):
    rows, summary = run_raw(*arguments, **options)
    return degree_rows(rows), summary


def build_into(store_url, path, job=None):
    build = Build(job=job or click_job(), store=open_store(store_url), budget=Budget(1, 1 << 24))
    return build.run(BuildInputs([str(path)]), Unwatched(), lambda _: None)[0]
