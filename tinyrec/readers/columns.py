"""Decide which of a file's columns plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tinyrec.readers.errors import InputError


@dataclass(frozen=True)
class ColumnRole:
    name: str
    usual_names: tuple[str, ...]
    """Taken without a mapping; the first one present wins."""
    required: bool = False


class MissingColumnError(InputError):
    def __init__(self, message: str, roles_found: int) -> None:
        super().__init__(message)
        self.roles_found = roles_found


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", name)).casefold()


@dataclass(frozen=True)
class ColumnChoice:
    """The roles a reader needs, and the names or positions (from 1) the user gave for some."""

    roles: tuple[ColumnRole, ...]
    given: Mapping[str, str]

    @property
    def by_position(self) -> bool:
        """Whether the file can do without a header."""
        return all(map(_is_position, self.given.values())) and all(
            role.name in self.given for role in self.roles if role.required
        )

    def is_header(self, cells: Sequence[str]) -> bool:
        usual = {fold(name) for role in self.roles for name in role.usual_names}
        return any(fold(cell) in usual for cell in cells)

    def resolve(self, names: Sequence[str]) -> dict[str, int]:
        """Map each role that the file has to an index into `names`."""
        found = {
            role: index
            for role, wanted in self.given.items()
            if (index := _find_given(wanted, names)) is not None
        }
        if len(set(found.values())) < len(found):
            raise InputError("--columns gives one column two roles")
        folded = ["" if index in found.values() else fold(name) for index, name in enumerate(names)]
        missing = []
        for role in self.roles:
            if role.name in self.given:
                if role.name not in found:
                    missing.append(f"{role.name}={self.given[role.name]}")
            elif usual := next((n for n in map(fold, role.usual_names) if n in folded), None):
                found[role.name] = folded.index(usual)
            elif role.required:
                missing.append(role.name)
        if missing:
            raise MissingColumnError(self._advice(missing, names), len(found))
        return {role.name: found[role.name] for role in self.roles if role.name in found}

    def _advice(self, missing: list[str], names: Sequence[str]) -> str:
        shown = ", ".join(repr(name[:30]) for name in names[:20]) or "nothing"
        required = [role.name for role in self.roles if role.required]
        example = ",".join(f"{role}={position}" for position, role in enumerate(required, 1))
        return (
            f"no column for {', '.join(missing)} among {shown}. "
            f"Map columns by name or position, as in --columns {example}"
        )


def _is_position(wanted: str) -> bool:
    return wanted.isascii() and wanted.isdigit()


def _find_given(wanted: str, names: Sequence[str]) -> int | None:
    if _is_position(wanted):
        return int(wanted) - 1 if 1 <= int(wanted) <= len(names) else None
    if wanted in names:
        return names.index(wanted)
    return next((index for index, name in enumerate(names) if fold(name) == fold(wanted)), None)
