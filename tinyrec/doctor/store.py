"""Whether a store can be read, and has something recent to serve."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hbase_schema.rows import CLICKS, FORMAT, ITEMS, row_key
from stores.deadline import within
from stores.errors import StoreError
from stores.live import Live
from stores.store import Store
from stores.urls import open_store
from tinyrec.doctor.finding import CHECK_SECONDS, Finding

_STALE = timedelta(days=2)


def check_store(url: str) -> Iterator[Finding]:
    store = open_store(url)
    try:
        with within(CHECK_SECONDS):
            store.catalog(CLICKS)
    except StoreError as error:
        where = "that it is running" if store.local_folder is None else "the file's permissions"
        yield Finding("failed", "store", str(error), f"Check --store, and {where}")
        return
    if store.local_folder and not Path(str(store)).exists():
        advice = "If you have built before, mend --store or go to the folder you built in"
        yield Finding("warning", "store", f"{store} does not exist", advice)
    else:
        yield Finding("ok", "store", f"{store} can be read")
    if folder := store.local_folder:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            message = f"{existing} is no folder that this user can write to"
            yield Finding("warning", "store", message, "Build as its owner, or change --store")
    yield _check_generation(store)


def _check_generation(store: Store) -> Finding:
    try:
        with within(CHECK_SECONDS):
            if snapshot := Live(store, CLICKS, FORMAT).refresh().opened:
                snapshot.reader.heads(ITEMS, [row_key("")])
    except StoreError as error:
        advice = "Run `tinyrec rollback`, or build again"
        return Finding("failed", "generation", f"the live one cannot be read: {error}", advice)
    if not snapshot:
        return Finding("warning", "generation", "nothing is built yet", "Run `tinyrec build PATH`")
    age = datetime.now(UTC) - snapshot.generation.built_at
    message = f"{snapshot.generation.id} is live, and {age / timedelta(hours=1):.1f} hours old"
    if age > _STALE:
        return Finding("warning", "generation", message, "Check that the nightly build still runs")
    return Finding("ok", "generation", message)
