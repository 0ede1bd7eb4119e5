"""Run the click job inside the test's own process."""

import tempfile
from pathlib import Path

from hbase_schema.rows import ids_in, unpack
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.local import run_locally
from mapreduce.clicks.rules import Rules
from mapreduce.inputs import find_layouts
from readers.clicks import LogFormat
from stores.urls import open_store
from tinyrec.building import Build


class NoProgress:
    def begin(self, stage, total):
        pass

    def advance(self, amount):
        pass


def log_format(**settings):
    usual = {"click_events": ("2", "click", "view", "pv"), "anonymous_users": ("", "NA", "null")}
    return LogFormat(**usual | settings)


def click_job(window=3600, timezone="UTC", max_items=2000, keep=50, **days):
    rules = Rules(window=window, timezone=timezone, max_items_per_user=max_items, keep=keep, **days)
    return ClickJob(log_format(timezone=timezone), rules, max_bad=0.05)


def run_job(path, job=None, block_bytes=1 << 24, drive=run_locally):
    """Return the rows by table and ids, and the summary."""
    job = job or click_job()
    batches = []
    with tempfile.TemporaryDirectory() as folder:
        layouts = find_layouts([str(path)], job.log)
        budget = Budget(workers=1, block_bytes=block_bytes)
        summary = drive(job, layouts, budget, Path(folder), batches.append, NoProgress())
    rows = {"items": {}, "users": {}}
    last_keys = dict.fromkeys(rows, b"")
    for batch in sorted(batches):
        for row in map(batch.row, range(len(batch.keys))):
            assert row.key > last_keys[batch.table], "batches must be sorted and must not overlap"
            last_keys[batch.table] = row.key
            rows[batch.table][tuple(ids_in(row.key))] = unpack(row.head + row.tail)
    return rows, summary


def build_into(store_url, path):
    build = Build(job=click_job(), store=open_store(store_url), budget=Budget(1, 1 << 24))
    return build.run([str(path)], NoProgress(), lambda _: None)[0]
