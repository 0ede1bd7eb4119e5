"""Work out which keys of a JSON Lines file play which role, from its first records."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from tinyrec.readers.columns import ColumnChoice, MissingColumnError, fold
from tinyrec.readers.errors import InputError
from tinyrec.readers.text import LineBlock, TextFile

_ENTRIES = "items"
_ENTRY_ROLES = ("item", "shop", "quantity", "amount")


class JsonLayout(msgspec.Struct, frozen=True, tag="json"):
    file: TextFile
    keys: dict[str, str]
    """By role, for the record itself."""
    entries_key: str | None
    entry_keys: dict[str, str]
    """By role, for each entry of the record's list."""
    unexpected_keys: list[str]
    """Usual names of roles that the first records lack. Ignoring one later would misread it."""

    @property
    def roles(self) -> set[str]:
        return {*self.keys, *self.entry_keys}

    def describe(self) -> str:
        nested = {role: f"{self.entries_key}[].{key}" for role, key in self.entry_keys.items()}
        return ", ".join(f"{role}={key}" for role, key in (self.keys | nested).items())


def find_layout(file: TextFile, blocks: Iterable[LineBlock], choice: ColumnChoice) -> JsonLayout:
    """Read on while a role that is needed has no key."""
    given = {role: name.rpartition("[].")[2] for role, name in choice.given.items()}
    choice = ColumnChoice(choice.roles, given)  # as `describe` prints it, or by the key alone
    keys: dict[str, str] = {}
    entry_keys: dict[str, str] = {}
    problem = "no line is a whole JSON object; save one object a line (jq -c does that)"
    for block in blocks:
        for record in _objects(block):
            _learn(keys, record)
            entries = record.get(keys.get(_ENTRIES, ""))
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(entry, dict):
                    _learn(entry_keys, entry)
        if keys:
            try:
                return _layout(file, keys, entry_keys, choice)
            except MissingColumnError as error:
                problem = str(error)
    raise InputError(f"{file.path}: {problem}")


def _objects(block: LineBlock) -> Iterator[dict[str, Any]]:
    for line in block.text.split(b"\n"):
        try:
            yield msgspec.json.decode(line, type=dict)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            continue


def _learn(spellings: dict[str, str], record: dict[str, Any]) -> None:
    for key in record:
        spellings.setdefault(fold(key), key)


def _layout(
    file: TextFile, keys: dict[str, str], entry_keys: dict[str, str], choice: ColumnChoice
) -> JsonLayout:
    """Where there are entries, they name the item and the shop, and the record names the rest."""
    entry_names = {
        fold(name)
        for role in choice.roles
        if role.name in _ENTRY_ROLES
        for name in (*role.usual_names, choice.given.get(role.name, ""))
    }
    inner = {name: key for name, key in entry_keys.items() if name in entry_names}
    outer = [key for name, key in keys.items() if name not in inner]
    names = [*outer, *inner.values()]
    found = choice.resolve(names)
    flat = {role: names[index] for role, index in found.items() if index < len(outer)}
    nested = {role: names[index] for role, index in found.items() if index >= len(outer)}
    absent = [name for role in choice.roles if role.name not in found for name in role.usual_names]
    seen = keys.keys() | entry_keys.keys()
    unexpected = {key for name in absent if fold(name) not in seen for key in _spellings(name)}
    return JsonLayout(file, flat, keys[_ENTRIES] if nested else None, nested, sorted(unexpected))


def _spellings(name: str) -> set[str]:
    pascal = name.title().replace("_", "")
    return {name, fold(name), pascal, name[0] + pascal[1:]}
