"""Tell the user which columns were taken for what."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from tinyrec.readers.pieces import Layout

Layouts = Mapping[str, Layout] | Mapping[Path, Layout]
Without = Mapping[str, str]
"""For each role that a file may lack, what follows if it does."""


def describe_mappings(layouts: Layouts, without: Without) -> list[str]:
    files: dict[str, list[str]] = {}
    for path, layout in layouts.items():
        absent = [effect for role, effect in without.items() if role not in layout.roles]
        files.setdefault("; ".join([layout.describe(), *absent]), []).append(PurePath(path).name)
    return [
        f"Columns of {first}{f' and {len(rest):,} more' if rest else ''}: {mapping}"
        for mapping, (first, *rest) in files.items()
    ]


def disagreements(layouts: Layouts, without: Without) -> list[str]:
    hints = []
    for role, effect in without.items():
        lacking = [str(path) for path, layout in layouts.items() if role not in layout.roles]
        if 0 < len(lacking) < len(layouts):
            hints.append(f"Unlike other files, {min(lacking)} has {effect}.")
    return hints
