"""Replace a hidden list with a file's items, and take that back."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.readers.values import Mask
from tinyrec.rules.hidden_files import ItemFile
from tinyrec.rules.kinds import Hide, Rule
from tinyrec.rules.rulebook import Change
from tinyrec.rules.stored_rules import editing_in, writing_rules
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.past_loads import Load
from tinyrec.storage.database.polled_document import DiskCopy

_HIDDEN = "hidden"


def load_list(
    database: Database,
    copy: DiskCopy,
    file: ItemFile,
    path: str,
    name_among: Callable[[set[str]], str],
    slot: str,
) -> tuple[int, str, Change]:
    """Return the load's id, the list's name and the change. `name_among` is given the others'."""
    with writing_rules(database, copy) as connection, editing_in(connection) as rulebook:
        name = name_among({one.name for one in rulebook.lists if one.slot == slot})
        change = file.replace_list(rulebook, name, slot)
        changes: list[load_log.TextChange] = [(key, None, _HIDDEN) for key in _keys(change.added)]
        changes += [(key, _HIDDEN, None) for key in _keys(change.removed)]
        summary = f"{len(change.added):,} hidden, {len(change.removed):,} shown again"
        load = load_log.begin(connection, "list", [path], name, slot)
        load_log.record_texts(connection, load, changes)
        load_log.finish(connection, load, summary)
    return load, name, change


def revert(load: Load, connection: sa.Connection, changes: pa.Table) -> Mask:
    """For the log of loads."""
    with editing_in(connection) as rulebook:
        place = load.list, load.slot
        hidden = dict.fromkeys(_keys(rulebook.in_list(*place)), _HIDDEN)
        left = load_log.revert_texts(hidden, changes)
        if not load.slot or load.slot in rulebook.slots:
            ids = (key.split("\0")[2:] for key in hidden)
            rulebook.set_list(*place, [(shopid, itemid) for shopid, itemid in ids])
    return left


def _keys(rules: Sequence[Rule]) -> list[str]:
    return ["\0".join([r.list, r.slot, r.shopid, r.itemid]) for r in rules if isinstance(r, Hide)]
