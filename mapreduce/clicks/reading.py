"""What a job made of its input: the report of its records, and which columns it took for what."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from msgspec import Struct

from mapreduce.clicks.rules import Rules
from mapreduce.clicks.summary import Summary, summarise
from mapreduce.clicks.tally import Tally
from readers.pieces import Layout
from readers.report import Report

_WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}
_Layouts = Mapping[str, Layout] | Mapping[Path, Layout]


class Reading(Struct, frozen=True):
    report: Report
    mappings: list[str]
    hints: list[str]

    @classmethod
    def of(cls, report: Report, layouts: _Layouts) -> "Reading":
        return cls(report, describe_mappings(layouts), _disagreements(layouts))

    def summary(self, tally: Tally, rules: Rules) -> Summary:
        summary = summarise(self.report, tally, rules)
        summary.hints.extend(self.hints)
        return summary


def describe_mappings(layouts: _Layouts) -> list[str]:
    files: dict[str, list[str]] = {}
    for path, layout in layouts.items():
        absent = [effect for role, effect in _WITHOUT.items() if role not in layout.roles]
        files.setdefault("; ".join([layout.describe(), *absent]), []).append(PurePath(path).name)
    return [
        f"Columns of {first}{f' and {len(rest):,} more' if rest else ''}: {mapping}"
        for mapping, (first, *rest) in files.items()
    ]


def _disagreements(layouts: _Layouts) -> list[str]:
    hints = []
    for role, effect in _WITHOUT.items():
        without = [str(path) for path, layout in layouts.items() if role not in layout.roles]
        if 0 < len(without) < len(layouts):
            hints.append(f"Unlike other files, {min(without)} has {effect}.")
    return hints
