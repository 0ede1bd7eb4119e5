"""What every event log does: it is durable, partitioned, and ordered within a partition.

A reader starts from the positions in the database, and never moves them. Whoever counts the records
does, in the same transaction.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tinyrec.readers.events import Event

PARTITIONS = 8


class ReplacedError(Exception):
    """The log that a reader began on is gone. Its positions mean nothing in one made anew."""


class RecordRange(NamedTuple):
    """Neighbouring records of one partition."""

    partition: int
    start: int
    """The stored position, as the reader knows it."""
    end: int
    records: list[bytes]
    appended: float
    """When the first was, in seconds since 1970."""


class LogReader(Protocol):
    name: str
    """The log's own, under which its positions are stored."""

    def read(self, most: int) -> list[RecordRange]:
        """About `most` records at the most, and perhaps none. It waits only for a moment.

        If they are not then counted, or it raises ReplacedError, the reader must be closed.
        """

    def release(self, counted: Sequence[RecordRange]) -> None: ...

    def close(self) -> None: ...


class EventLog(Protocol):
    """Any call may raise UnreachableError."""

    def append(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        """Each is a key, which chooses its partition, and a value. All are safe once it returns."""

    def reader(self, shares: bool = True) -> LogReader:
        """One that shares leaves some of the work to the other readers."""

    def ends(self) -> tuple[str, dict[int, int]]:
        """The log's name, and the position that each partition's next record will have."""


def key_of(event: Event) -> bytes:
    """So that one visit stays in order."""
    return (event.visitorid or event.userid or event.id).encode()
