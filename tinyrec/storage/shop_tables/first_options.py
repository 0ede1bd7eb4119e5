"""The options with which each source was first followed.

A row's id is made from some of them. They are stored, so that a follower which is started again
with other options knows the rows that it has counted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from tinyrec.readers.errors import InputError
from tinyrec.storage.database.checkpoints import CheckpointGroup
from tinyrec.storage.database.connections import Database

if TYPE_CHECKING:
    from tinyrec.storage.shop_tables.puller import Pulled


class FollowOptions(Struct, frozen=True):
    fixed: dict[str, str]
    """What `--set` gives."""
    columns: dict[str, str]
    """By role."""
    record: list[str]
    """The columns that a row with no id is known by."""
    since: str = ""


class SourceUse(Struct, frozen=True):
    """One use of a source. A table that is read as orders and as payments has two."""

    places: list[str]
    """A table, or the paths of some logs."""
    first: FollowOptions
    latest: FollowOptions
    version: int = 1


class FirstOptions:
    """Those of one `group`, whose sources share their ids, as seen by one follower."""

    def __init__(
        self,
        database: Database,
        table: sa.Table,
        group: Sequence[str],
        places: list[str],
        given: FollowOptions,
    ) -> None:
        self._stored = CheckpointGroup(database, table, list(group))
        self._places = places
        self._given = given
        self.known = msgspec.convert(self._stored.read(), list[SourceUse])

    def recall(
        self, is_same_use: Callable[[FollowOptions], bool], conflict: Callable[[FollowOptions], str]
    ) -> FollowOptions | None:
        """The first options of the reading that the given ones go on with, if there is one.

        `conflict` says why rows can no longer be known as they were under some options.
        """
        here = [known for known in self.known if set(known.places) & set(self._places)]
        matches = [
            *(known for known in here if known.latest == self._given),
            *(known for known in here if is_same_use(known.latest)),
            # The same command with another address, as after a failover.
            *(known for known in self.known if known.latest == self._given),
        ]
        if usable := [known.first for known in matches if not conflict(known.first)]:
            return usable[0]
        if matches and self._given.since in ("", matches[0].latest.since):
            raise InputError(f"{', '.join(self._places)}: {conflict(matches[0].first)}")
        return None

    def remembering(
        self, first: FollowOptions, pulls: Iterable["Pulled"], is_in_use: bool = False
    ) -> Iterator["Pulled"]:
        """Store the reading once it has given a usable row, so that a mistake can be put right."""
        if is_in_use:
            self._remember(first)
        for pulled in pulls:
            if pulled.added or pulled.known:
                self._remember(first)
            yield pulled

    def _remember(self, first: FollowOptions) -> None:
        if (reading := SourceUse(self._places, first, self._given)) not in self.known:
            self._stored.write([self._places, first], reading)
            self.known.append(reading)


def remapped(role: str, first: FollowOptions, given: FollowOptions) -> str:
    """Say how the role's column has changed, if it has."""
    before, now = (options.columns.get(role) for options in (first, given))
    if before == now:
        return ""
    was, has = (repr(name) if name else "no column" for name in (before, now))
    return f"it was followed with {was} as the {role}, and with {has} its rows would count again"
