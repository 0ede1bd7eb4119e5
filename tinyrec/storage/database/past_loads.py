"""The loads that the log has, and which can be undone. Unlike the log, this needs no Arrow."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
import sqlalchemy as sa

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import loads
from tinyrec.storage.database.versions import stored_version

Kind = Literal["sales", "items", "feed", "categories", "list"]
OF_CATALOG: tuple[Kind, ...] = ("items", "feed", "categories")
State = Literal["unfinished", "done", "purged", "partly undone", "undone"]

_FIRST_VERSION = 6


class Load(msgspec.Struct, frozen=True):
    id: int
    time: datetime
    kind: Kind
    list: str
    slot: str
    files: Sequence[str]
    summary: str
    state: State

    @property
    def subject(self) -> str:
        return f"list {self.list}{self.slot and ' in '}{self.slot}" if self.list else self.kind

    def alike_among(self, others: Iterable["Load"]) -> Sequence["Load"]:
        """Those of the same subject that still count."""
        return [one for one in others if one.subject == self.subject and one.state != "undone"]


def read_loads(database: Database, since: int = 0, limit: int | None = None) -> list[Load]:
    """The newest first, down to the id `since`."""
    if stored_version(database) < _FIRST_VERSION:
        return []
    query = sa.select(loads).where(loads.c.id >= since).order_by(loads.c.id.desc()).limit(limit)
    with database.reading() as connection:
        return [
            Load(
                id=row.id,
                time=datetime.fromtimestamp(row.time, UTC),
                kind=row.kind,
                summary=row.summary,
                state=row.state,
                **msgspec.json.decode(row.about),
            )
            for row in connection.execute(query)
        ]


def find_load(database: Database, load_id: int) -> tuple[Load, Sequence[Load]] | None:
    """The load, and the later ones that are like it."""
    since = read_loads(database, since=load_id)
    if not since or since[-1].id != load_id:
        return None
    return since[-1], since[-1].alike_among(since[:-1])


def why_not_undone(load: Load, later: Sequence[Load], retention: str) -> str:
    """Empty if it can be. `retention` is the reader's name for how long sales are kept."""
    if load.state == "undone":
        return f"load {load.id} is undone already"
    if load.state == "purged":
        age = "a week" if load.kind == "feed" else retention
        return f"load {load.id} is older than {age}, and cannot be undone"
    if load.kind == "list" and later:
        return (
            f"load {later[0].id} has replaced the list {load.list} since, so load {load.id} "
            f"no longer decides what is hidden. Undo load {later[0].id} first"
        )
    return ""
