"""What a shape is asked to read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tinyrec.readers.event_names import EventChoice
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance

HEAD_BYTES = 64 << 10
"""How much of a file is looked at, to find its columns and to judge their values."""
MAX_COLUMNS = 1000
LIST = "[]"
"""The step of a path that goes into a list."""


@dataclass(frozen=True)
class ColumnRequest:
    roles: Mapping[str, str]
    """The names to read, each with its role if it has one."""
    report: PieceReport
    advance: Advance = lambda _: None
    entries: str = ""
    """The list that gives a row for each entry. Of any other, the first entry is read."""
    needs_entries: bool = False
    """Whether a record with none gives no row."""
    events: EventChoice | None = None
    """A shape may drop other events, where that saves time."""
    spare: Collection[str] = ()
    """Roles that a shape may leave null while every user is a whole number."""
    whole: bool = False
    """It adds the column RECORD."""
    any_case: bool = True
    """Whether a record may spell its keys unlike the others."""
    is_sample: bool = False
    """Whether the reader is likely to stop after a small first batch."""

    def name_of(self, role: str) -> str:
        return next((name for name, its in self.roles.items() if its == role), "")


def name_of_path(path: tuple[str, ...]) -> str:
    return ".".join(path).replace(f".{LIST}", LIST)


def path_of_name(name: str) -> tuple[str, ...]:
    return tuple(name.replace(LIST, f".{LIST}").split("."))
