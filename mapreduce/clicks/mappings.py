"""Tell the user which columns were taken for what."""

from collections.abc import Mapping
from pathlib import PurePath

from readers.pieces import Layout

_WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}
_Layouts = Mapping[str, Layout]


def describe_mappings(layouts: _Layouts) -> list[str]:
    files: dict[str, list[str]] = {}
    for path, layout in layouts.items():
        absent = [effect for role, effect in _WITHOUT.items() if role not in layout.roles]
        files.setdefault("; ".join([layout.describe(), *absent]), []).append(PurePath(path).name)
    return [
        f"Columns of {first}{f' and {len(rest):,} more' if rest else ''}: {mapping}"
        for mapping, (first, *rest) in files.items()
    ]


def disagreements(layouts: _Layouts) -> list[str]:
    hints = []
    for role, effect in _WITHOUT.items():
        without = [path for path, layout in layouts.items() if role not in layout.roles]
        if 0 < len(without) < len(layouts):
            hints.append(f"Unlike other files, {min(without)} has {effect}.")
    return hints
