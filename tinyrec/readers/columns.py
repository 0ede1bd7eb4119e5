"""Decide which of a file's columns plays which role: as given, as its export has it, or by name."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec import Struct

from tinyrec.readers import advice
from tinyrec.readers.errors import InputError
from tinyrec.readers.exports import BY_TITLE, PLAIN, Export, export_of
from tinyrec.readers.roles import OF_AN_ENTRY, ColumnRole, fold

NONE = "none"
"""In `--columns`, it says that no column plays the role."""
ENTRIES = "items[]."
_LONGEST_NAME_SHOWN = 120


class MissingColumnError(InputError):
    """It has the file's columns and the roles that were found, so that a form can ask the rest."""

    def __init__(
        self, message: str, names: Sequence[str] = (), found: "ColumnMapping | None" = None
    ) -> None:
        super().__init__(message)
        self.names, self.found = names, found or ColumnMapping({})

    @property
    def roles_found(self) -> int:
        return len(self.found.sources)

    def after(self, place: str) -> "MissingColumnError":
        return MissingColumnError(f"{place}{self}", self.names, self.found)


class Source(Struct, frozen=True):
    """The columns that give one role its values. Each row takes the first that has a value."""

    names: tuple[str, ...]
    joiner: str = ""
    """With one, it takes them all, as for a date and a time."""
    is_given: bool = False

    @classmethod
    def of_all(cls, role: str, names: Sequence[str], is_given: bool = False) -> "Source":
        joiner = "\t" if role == "status" else " "
        return cls(tuple(names), joiner if len(names) > 1 else "", is_given)


class ColumnMapping(Struct, frozen=True):
    sources: dict[str, Source]
    """By role."""
    export_title: str = ""
    filtered: dict[str, str] = {}
    """The column for each name in `--where`."""

    @property
    def export(self) -> Export:
        return BY_TITLE[self.export_title]

    def names_of(self, *roles: str) -> list[str]:
        return [name for role in roles if role in self.sources for name in self.sources[role].names]


@dataclass(frozen=True)
class ColumnChoice:
    """The roles a reader needs, and the names or positions (from 1) the user gave for some."""

    roles: tuple[ColumnRole, ...]
    given: Mapping[str, str]
    format: str = PLAIN
    filtered: Sequence[str] = field(default_factory=list)
    """The names in `--where`."""
    is_lenient: bool = False
    """Whether a file that lacks a given column may have a usual one in its place."""
    needs_every_key: bool = False

    @property
    def positions(self) -> dict[str, int]:
        """By role, if the file can do without a header."""
        given = {r: name.split("+")[0] for r, name in self.given.items() if name != NONE}
        needed = (role.name in given for role in self.roles if role.required)
        is_enough = all(map(_is_position, given.values())) and all(needed)
        return {role: int(name) for role, name in given.items()} if is_enough else {}

    def is_header(self, cells: Sequence[str]) -> bool:
        return any(role.is_called(cell) for role in self.roles for cell in cells)

    def resolve(
        self, names: Sequence[str], nested: Collection[str] = (), may_grow: bool = False
    ) -> ColumnMapping:
        """`nested` are the names that are paths. With `may_grow`, later records can have more."""
        export, columns = export_of(names, self.format), _Columns(names, nested)
        found = {role: s for role, text in self.given.items() if (s := columns.given(role, text))}
        taken = [name for source in found.values() for name in source.names]
        if len(set(taken)) < len(taken):
            raise InputError(advice.ONE_ROLE_A_COLUMN())
        columns.taken.update(taken)
        if "item" in found and [*found["item"].names] != export.names_of("item"):
            export = replace(export, columns={**export.columns, **export.of_variants})
        open_roles = [
            role
            for role in sorted(self.roles, key=lambda role: role.name != "item")
            if role.name not in found and self.given.get(role.name) != NONE
            if self.is_lenient or role.name not in self.given
        ]
        for role in open_roles:
            if source := columns.of_export(export, role, may_grow):
                found[role.name] = source
        columns.taken.update(name for source in found.values() for name in source.names)
        for role in open_roles:
            beside = _parent(found["item"].names[0]) if "item" in found else ENTRIES
            is_waived = role.name == "user" and "visitor" in found
            if role.name not in found and (name := columns.usual(role, beside, is_waived)):
                found[role.name] = Source((name,))
                columns.taken.add(name)
        filtered = {typed: columns.named(typed) for typed in self.filtered}
        self._check(found, [typed for typed, name in filtered.items() if not name], names, export)
        sources = {role.name: found[role.name] for role in self.roles if role.name in found}
        return ColumnMapping(sources, export.title, filtered)

    def _check(
        self, found: dict[str, Source], unknown: list[str], names: Sequence[str], export: Export
    ) -> None:
        missing = {}
        for role in self.roles:
            given = self.given.get(role.name, NONE)
            is_needed = role.required and not (role.name == "user" and "visitor" in found)
            if role.name not in found and (is_needed or given != NONE):
                missing[role.name] = role.name if given == NONE else f"{role.name}={given}"
        if not missing and not unknown:
            return
        shown = ", ".join(repr(name[:_LONGEST_NAME_SHOWN]) for name in names) or "nothing"
        shown += f" ({export.title})" if export.title else ""
        if missing:
            pairs = ",".join(f"{role}=NAME" for role in missing)
            fault = advice.MAP_MISSING(roles=", ".join(missing.values()), names=shown, pairs=pairs)
        else:
            fault = f"--where names {unknown[0]!r}, which is not among {shown}"
            fault += ". Put text in single quotes"
        raise MissingColumnError(fault, names, ColumnMapping(found, export.title))


class _Columns:
    """One file's columns, and the ways to look for one."""

    def __init__(self, names: Sequence[str], nested: Collection[str]) -> None:
        self._names, self._nested = names, nested
        self._by_fold = {fold(name): name for name in reversed(names)}
        self.taken: set[str] = set()

    def named(self, typed: str) -> str:
        """By position, by name, by path, or by the end of a path."""
        if _is_position(typed):
            return self._names[int(typed) - 1] if 1 <= int(typed) <= len(self._names) else ""
        if typed in self._names:
            return typed
        lists = (name.partition("[]")[0] for name in self._nested)
        return (
            self._by_fold.get(fold(typed))
            or self._by_fold.get(fold(ENTRIES + typed))
            or self._by_end(typed)
            or next((name for name in lists if fold(name) == fold(typed)), "")
        )

    def given(self, role: str, text: str) -> Source | None:
        if name := self.named(text):
            return Source((name,), is_given=True)
        names = [self.named(part.strip()) for part in text.split("+" if "+" in text else "|")]
        if "+" in text:
            return Source.of_all(role, names, is_given=True) if all(names) else None
        return Source(tuple(filter(None, names)), is_given=True) if any(names) else None

    def of_export(self, export: Export, role: ColumnRole, may_grow: bool) -> Source | None:
        listed = export.names_of(role.in_exports or role.name)
        present = [self._by_fold.get(fold(name), "") for name in listed]
        if export.packed_columns(self._names):
            present = [
                name or ("[]" in its) * its for name, its in zip(present, listed, strict=True)
            ]
        elif may_grow and export.is_log and (any(present) or not self.usual(role, ENTRIES, True)):
            present = [name or unseen for name, unseen in zip(present, listed, strict=True)]
        is_shared = role.name in export.prefixes
        if is_shared and self.usual(role, ENTRIES, is_waived=True):
            return None  # a real address is better than one that is made from an id
        free = tuple(name for name in present if name and (is_shared or name not in self.taken))
        return Source(free) if free else None

    def usual(self, role: ColumnRole, beside: str, is_waived: bool) -> str:
        """Beside the item or at the top. Only a column that is needed is looked for deeper."""
        places = [beside, ""] if role.name in OF_AN_ENTRY else [""]
        for usual in role.usual_names:
            for place in places:
                name = self._by_fold.get(fold(place + usual), "")
                is_there = name not in self._nested or place or role.is_called(name.split(".")[0])
                if name and is_there and name not in self.taken:
                    return name
        if is_waived or not (role.required or role.name == "item"):
            return ""
        own = ("items.id", "products.id", "product.id") if role.name == "item" else ()
        deeper = (self._by_fold.get(fold(n)) or self._by_end(n) for n in (*role.usual_names, *own))
        return next((name for name in deeper if name and name not in self.taken), "")

    def _by_end(self, end: str) -> str:
        """Nothing, if several paths end so."""
        paths = [name for name in self._names if fold(name.rpartition(".")[2]) == fold(end)]
        return paths[0] if len(paths) == 1 else ""


def _parent(name: str) -> str:
    return name[: name.rfind(".") + 1]


def _is_position(wanted: str) -> bool:
    return wanted.isascii() and wanted.isdigit()
