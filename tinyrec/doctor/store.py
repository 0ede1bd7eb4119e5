"""Whether a store can be read, and has something recent to serve."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hbase_schema.rows import CLICKS
from stores.deadline import within
from stores.errors import StoreError, command
from stores.store import Store
from stores.urls import open_store
from stores.verification import check_format, check_rows
from tinyrec.datasets import CLICK_DATA, CONTACT_DATA, Dataset
from tinyrec.doctor.finding import CHECK_SECONDS, Finding

_STALE = timedelta(days=2)


def check_store(url: str) -> Iterator[Finding]:
    store = open_store(url)
    try:
        with within(CHECK_SECONDS):
            store.catalog(CLICKS)
    except StoreError as error:
        where = "the file's permissions" if store.local_folder else "that it runs and lets you in"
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
    contacts = _check_generation(store, CONTACT_DATA, "contacts")
    clicks = _check_generation(store, CLICK_DATA, "generation")
    yield from filter(None, [clicks, contacts])
    if not (clicks or contacts):
        yield Finding("warning", "generation", "nothing is built yet", "Run `tinyrec build PATH`")


def _check_generation(store: Store, dataset: Dataset, subject: str) -> Finding | None:
    try:
        with within(CHECK_SECONDS):
            if (live := store.catalog(dataset.name).live) is None:
                return None
            check_format(live, dataset.format)
            reader = store.open(live)
        check_rows(live, reader)
    except StoreError as error:
        advice = f"Run `{command(dataset.name, 'rollback')}`, or build again"
        return Finding("failed", subject, f"the live one cannot be read: {error}", advice)
    age = datetime.now(UTC) - live.built_at
    message = f"{live.id} is live, and {age / timedelta(hours=1):.1f} hours old"
    if age > _STALE and dataset is CLICK_DATA:  # tweets need not be built each night
        return Finding("warning", subject, message, "Check that the nightly build still runs")
    return Finding("ok", subject, message)
