"""Take back a load of any kind, for the command and for the console."""

import logging
from collections.abc import Callable
from functools import partial

from tinyrec.catalog import undo as catalog_undo
from tinyrec.readers.progress import Progress
from tinyrec.rules import list_loads
from tinyrec.rules.stored_rules import keeping_copy
from tinyrec.sales import recording
from tinyrec.sales.stored_snapshot import renew_after_load
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.past_loads import OF_CATALOG, Load
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.urls import DEFAULT_FOLDER
from tinyrec_app.product_loads import update_copy

_SALES_PARTS_AT_ONCE = 24
_log = logging.getLogger(__name__)


def undo_load(
    database: Database, load: Load, progress: Progress, copies: str = DEFAULT_FOLDER
) -> tuple[int, int]:
    """Return how many changes were undone, and how many left. Mixers' `copies` follow."""

    def begin(parts: int) -> Callable[[int], None]:
        progress.begin("Undoing", parts)
        return progress.advance

    at_once = _SALES_PARTS_AT_ONCE if load.kind == "sales" else None
    run = partial(load_log.undo, database, load, _revert_of(load), at_once, begin)
    if load.kind == "list":
        with keeping_copy(database, DiskCopy(database.url, copies)):
            return run()
    counts = run()
    if load.kind == "sales":
        renew_after_load(database, progress, _log.warning)
    if load.kind in OF_CATALOG:
        update_copy(database, progress, copies)
    return counts


def _revert_of(load: Load) -> load_log.Revert:
    reverts: dict[str, load_log.Revert] = {
        "sales": recording.revert,
        **dict.fromkeys(OF_CATALOG, catalog_undo.revert),
        "list": partial(list_loads.revert, load),
    }
    return reverts[load.kind]
