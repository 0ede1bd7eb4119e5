"""A whole build: run the click job into a new generation, and make that live."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hbase_schema.rows import CLICKS, FORMAT, ITEMS, USERS
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob, find_layouts
from mapreduce.clicks.local import run_locally
from mapreduce.clicks.summary import Summary
from mapreduce.errors import JobError
from mapreduce.progress import Progress
from mapreduce.spill import spill_folder
from readers.pieces import Layout
from stores.building import new_generation
from stores.catalog import Generation
from stores.store import Store

_FAR_FEWER = 0.5
_WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}


@dataclass(frozen=True, kw_only=True)
class Build:
    job: ClickJob
    store: Store
    budget: Budget
    runner: str = "local"
    spill_dir: Path | None = None
    min_share: float = 0

    def run(
        self, patterns: Sequence[str], progress: Progress, note: Callable[[str], None]
    ) -> tuple[str, Summary]:
        """Return the new generation's id and its summary."""
        store = self.store
        store.catalog(CLICKS)  # a store that cannot be read fails before the work, not after
        layouts = find_layouts(patterns, self.job.log)
        for line in _mappings(layouts):
            note(line)
        drive = run_locally
        if self.runner == "mrjob-local":
            from mapreduce.clicks.simulated import run_simulated as drive

        def on_wait() -> None:
            note("Another build is writing to this store. Waiting for it to end ...")

        spill_dir = self.spill_dir or store.local_folder or Path(tempfile.gettempdir())
        with (
            new_generation(store, CLICKS, (ITEMS, USERS), on_wait) as draft,
            spill_folder(spill_dir) as folder,
        ):
            summary = drive(self.job, layouts, self.budget, folder, draft.put, progress)
            summary.hints.extend(_disagreements(layouts))
            summary.hints.extend(self._compare(summary, store.catalog(CLICKS).live))
            records = msgspec.to_builtins(summary), msgspec.to_builtins(self.job)
            return draft.publish(FORMAT, *records), summary

    def _compare(self, summary: Summary, live: Generation | None) -> list[str]:
        if live is None:
            return []
        share = summary.clicks / live.summary["clicks"]
        sizes = (
            f"{summary.clicks:,} clicks, {share:.1%} of the {live.summary['clicks']:,} in {live.id}"
        )
        if share < self.min_share:
            raise JobError(
                f"this build has {sizes}. That is below --min-share {self.min_share:g}, "
                "so it was dropped and nothing has changed."
            )
        if share < _FAR_FEWER:
            return [f"This build has only {sizes}. If that is wrong, run `tinyrec rollback`."]
        return []


def _disagreements(layouts: dict[Path, Layout]) -> list[str]:
    hints = []
    for role, effect in _WITHOUT.items():
        without = [path for path, layout in layouts.items() if role not in layout.roles]
        if 0 < len(without) < len(layouts):
            hints.append(f"Unlike other files, {without[0]} has {effect}.")
    return hints


def _mappings(layouts: dict[Path, Layout]) -> list[str]:
    files: dict[str, list[Path]] = {}
    for path, layout in layouts.items():
        absent = [effect for role, effect in _WITHOUT.items() if role not in layout.roles]
        files.setdefault("; ".join([layout.describe(), *absent]), []).append(path)
    return [
        f"Columns of {first.name}{f' and {len(rest):,} more' if rest else ''}: {mapping}"
        for mapping, (first, *rest) in files.items()
    ]
