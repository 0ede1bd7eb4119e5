"""The catalog on a mixer's own disk: an index file, and a journal of the changes since.

Mixers serve from the copy alone, so a start while the database is away is like any other. Whoever
shares the folder may bring the copy up to date, one at a time. The small file `head` names the
index and says how much of the journal counts, and it is replaced last.
"""

import fcntl
import os
import secrets
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tinyrec.catalog.state import ROOM, STATE, Moment
from tinyrec.storage.database import errors
from tinyrec.storage.database.marks import short_name
from tinyrec.storage.database.records import may_follow
from tinyrec.storage.database.urls import DEFAULT_FOLDER, Url

if TYPE_CHECKING:
    import sqlalchemy as sa

    from tinyrec.storage.database.connections import Database

Begin = Callable[[int], Callable[[int], None]]
"""Told how many rows there are to index, it gives what is told of each few that are done."""

_FORMAT = 2
"""Raise it with any change to the layout or to the terms. A copy of another is made anew."""
_MOST_TO_CATCH_UP = 100_000
"""More rows than this are quicker to index anew."""
_MOST_IN_A_JOURNAL = 300_000
_STALE_SHARE = 0.05
_SIZE = struct.Struct("<I")


class DamagedCopyError(OSError):
    """A file of the copy is not as it was written."""


class Head(Struct, frozen=True):
    moment: Moment = Moment()
    """What the copy holds."""
    index: str = ""
    """The name of the index file. A shop that has no catalog has none."""
    indexed: Moment = Moment()
    journal_bytes: int = 0

    @property
    def is_stale(self) -> bool:
        """Whether a new index is due. The weights of terms are those of the time it was made."""
        now, then = self.moment.state, self.indexed.state
        return (
            now.texts_written - then.texts_written > min(_STALE_SHARE * then.rows, ROOM // 2)
            or now.rows_written - then.rows_written > _MOST_IN_A_JOURNAL
        )

    def can_catch_up_with(self, moment: Moment) -> bool:
        ours, indexed, theirs = self.moment.state, self.indexed.state, moment.state
        return (
            bool(self.index)
            and moment.ledger == self.moment.ledger
            and theirs.transactions > ours.transactions
            and theirs.texts_written - indexed.texts_written <= ROOM
            and theirs.rows_written - ours.rows_written <= _MOST_TO_CATCH_UP
            and set(ours.schema.attributes) <= set(theirs.schema.attributes)
        )


class Entry(Struct, frozen=True, omit_defaults=True):
    """Of the journal."""

    moment: Moment
    rows: list[bytes] = []
    is_last: bool = False
    """Whether the moment has now been reached."""
    tree: list[tuple[str, str, str]] | None = None


class CatalogCopy:
    def __init__(self, of: Url, parent: str = DEFAULT_FOLDER) -> None:
        self.url = of
        self.folder = Path(parent, f"catalog-{short_name(of)}.v{_FORMAT}").absolute()

    def head(self) -> Head | None:
        """Nothing, if it is missing or damaged."""
        try:
            packed = zlib.decompress((self.folder / "head").read_bytes())
            return msgspec.msgpack.decode(packed, type=Head)
        except (OSError, zlib.error, msgspec.DecodeError):
            return None

    def journal(self, head: Head, start: int) -> Iterator[Entry]:
        if start >= head.journal_bytes:
            return
        with self._journal_path(head).open("rb") as file:
            file.seek(start)
            while file.tell() < head.journal_bytes:
                try:
                    [size] = _SIZE.unpack(file.read(_SIZE.size))
                    packed = zlib.decompress(file.read(min(size, head.journal_bytes)))
                except (struct.error, zlib.error):
                    raise DamagedCopyError(f"{file.name} is damaged") from None
                yield msgspec.msgpack.decode(packed, type=Entry)

    def catch_up(self, database: "Database") -> bool:
        """Add the database's changes to the journal. Return False if it takes a new index."""
        with self._locked("head.lock"), database.reading() as connection:
            old = self.head()
            new = self._caught_up(old or Head(), connection)
            if new and new != old:
                self._publish(new)
        return new is not None

    def reindex(self, database: "Database", begin: Begin = lambda _: lambda _: None) -> None:
        """Make a new index, unless another process has just done so."""
        with self._locked("index.lock"):
            while not self.catch_up(database) or (self.head() or Head()).is_stale:
                head = self._write_index(database, begin)
                with self._locked("head.lock"), database.reading() as connection:
                    self._publish(new := self._caught_up(head, connection) or head)
                    self._remove_all_but(new)
                if new.moment != head.moment:
                    return

    def bring_up_to_date(self, database: "Database", begin: Begin) -> None:
        """For a command that has changed the catalog, in a folder that a mixer has used."""
        if self.folder.is_dir():
            try:
                if not self.catch_up(database):
                    self.reindex(database, begin)
            except OSError:
                self.discard()

    def forbid_catching_up(self) -> None:
        """It is still served, but only a new index can bring it up to date."""
        with self._locked("head.lock"):
            if head := self.head():
                self._publish(replace(head, moment=replace(head.moment, ledger="")))

    def discard(self) -> None:
        """A copy that cannot be kept up may lack what has been sold out since."""
        with suppress(OSError):
            (self.folder / "head").unlink()

    def is_being_indexed(self) -> bool:
        try:
            with self._locked("index.lock", fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def _caught_up(self, head: Head, connection: "sa.Connection") -> Head | None:
        from tinyrec.catalog import stored_catalog  # imports SQL and Arrow

        moment = stored_catalog.read_moment(connection)
        check_follows(self.url, head.moment, moment.stamp)
        if moment == head.moment:
            return head
        if not moment.state.revision:
            return Head(moment, indexed=moment)
        if not head.can_catch_up_with(moment):
            return None
        path = self._journal_path(head)
        path.touch()
        with path.open("r+b") as file:
            file.seek(head.journal_bytes)
            for rows in stored_catalog.read_changes(connection, head.moment.state.revision):
                _append(file, Entry(moment, rows))
            has_tree = moment.state.tree_at != head.moment.state.tree_at
            tree = [(*link,) for link in stored_catalog.read_tree(connection)] if has_tree else None
            _append(file, Entry(moment, is_last=True, tree=tree))
            file.flush()
            os.fsync(file.fileno())
            return replace(head, moment=moment, journal_bytes=file.tell())

    def _write_index(self, database: "Database", begin: Begin) -> Head:
        from tinyrec.catalog.index_file import write_index
        from tinyrec.catalog.stored_catalog import read_all, read_moment, read_tree

        path = self.folder / f"{secrets.token_hex(8)}.index"
        try:
            with path.open("w+b") as file, database.reading() as connection:
                moment, tree = read_moment(connection), read_tree(connection)
                products = read_all(connection, by_id=True)
                write_index(file, moment, tree, products, begin(moment.state.rows))
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return Head(moment, path.name, moment)

    def _publish(self, head: Head) -> None:
        with (draft := self.folder / "head.draft").open("wb") as file:
            file.write(zlib.compress(msgspec.msgpack.encode(head)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / "head")

    def _remove_all_but(self, head: Head) -> None:
        for path in (*self.folder.glob("*.index"), *self.folder.glob("*.journal")):
            if path.stem != Path(head.index).stem:
                path.unlink()

    def _journal_path(self, head: Head) -> Path:
        return (self.folder / head.index).with_suffix(".journal")

    @contextmanager
    def _locked(self, name: str, flags: int = 0) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | flags)
            yield


def check_follows(url: Url, known: Moment, stamp: str) -> None:
    if known.state.revision and not may_follow(known.stamp, stamp):
        raise errors.LostError(
            f"{url} is missing or empty, or was made anew: it lacks the {STATE.name} that was "
            f"there. {errors.WAY_OUT_OF_LOSS}"
        )


def _append(file: IO[bytes], entry: Entry) -> None:
    packed = zlib.compress(msgspec.msgpack.encode(entry), 1)
    file.write(_SIZE.pack(len(packed)) + packed)
