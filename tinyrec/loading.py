"""A build's second half: rows into a new generation, and that generation live."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from hbase_schema.bulk_load import RowFiles, missing_command
from mapreduce.clicks.output import JobOutput
from mapreduce.errors import JobError
from mapreduce.row_folder import RowFolder
from readers.progress import Progress
from stores.building import Draft, new_generation
from stores.errors import command
from stores.store import Store
from tinyrec.datasets import Dataset

_FAR_FEWER = 0.5


class HasHints(Protocol):
    @property
    def hints(self) -> list[str]: ...


@dataclass(frozen=True, kw_only=True)
class Load:
    store: Store
    progress: Progress
    note: Callable[[str], None]
    dataset: Dataset
    min_share: float = 0
    puts: bool = False
    jobconf: Mapping[str, str] = field(default_factory=dict)

    def run(self, output: JobOutput) -> str:
        """Return the new generation's id."""
        with self.draft() as draft:
            return self.publish_output(draft, output, self.chooses_bulk(draft))

    @contextmanager
    def draft(self) -> Iterator[Draft]:
        def on_wait() -> None:
            self.note("Another build is writing to this store. Waiting for it to end ...")

        with new_generation(self.store, self.dataset.name, self.dataset.tables, on_wait) as draft:
            yield draft

    def chooses_bulk(self, draft: Draft) -> bool:
        if not draft.can_bulk_load or self.puts:
            return False
        if missing := missing_command():
            self.note(
                f"There is no `{missing}` on PATH, so rows go in as batched puts through Thrift. "
                "That is slower than a bulk load, and the tables are not split ahead."
            )
        return not missing

    def publish_output(self, draft: Draft, output: JobOutput, bulk: bool) -> str:
        self.compare(output.summary)
        self.fill(draft, output.rows, bulk)
        return draft.publish(output.format, *map(msgspec.to_builtins, (output.summary, output.job)))

    def fill(self, draft: Draft, rows: RowFolder, bulk: bool) -> None:
        if bulk:
            files = RowFiles(rows.glob, rows.written.size, self.jobconf, self.dataset.opaque_tables)
            draft.bulk_load(files, self.progress)
        else:
            for batch in rows.batches(self.progress):
                draft.put(batch)
        draft.expect(rows.written.rows)

    def publish(self, draft: Draft, summary: HasHints, settings: object) -> str:
        """For a draft that already has its rows."""
        return draft.publish(self.dataset.format, *map(msgspec.to_builtins, (summary, settings)))

    def compare(self, summary: HasHints) -> None:
        """Refuse a build that is too small beside the live one, or add a hint to its summary."""
        name, measure = self.dataset.name, self.dataset.measure
        live = self.store.catalog(name).live
        if live is None:
            return
        size, live_size = getattr(summary, measure), live.summary[measure]
        share = size / live_size
        sizes = f"{size:,} {measure}, {share:.1%} of the {live_size:,} in {live.id}"
        if share < self.min_share:
            raise JobError(
                f"this build has {sizes}. That is below --min-share {self.min_share:g}, "
                "so it was dropped and nothing has changed."
            )
        if share < _FAR_FEWER:
            rollback = command(name, "rollback")
            summary.hints.append(
                f"This build has only {sizes}. If that is wrong, run `{rollback}`."
            )
