"""A build's second half: rows into a new generation, and that generation live."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from hbase_schema.bulk_load import RowFiles, missing_command
from hbase_schema.rows import CLICKS, FORMAT, ITEMS, USERS
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.output import JobOutput
from mapreduce.clicks.summary import Summary
from mapreduce.errors import JobError
from readers.progress import Progress
from stores.building import Draft, new_generation
from stores.store import Store

_FAR_FEWER = 0.5


@dataclass(frozen=True, kw_only=True)
class Load:
    store: Store
    progress: Progress
    note: Callable[[str], None]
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

        with new_generation(self.store, CLICKS, (ITEMS, USERS), on_wait) as draft:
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
        self._compare(output.summary)
        if bulk:
            files = RowFiles(output.rows_glob, output.written.size, self.jobconf)
            draft.bulk_load(files, self.progress)
        else:
            for batch in output.batches(self.progress):
                draft.put(batch)
        draft.expect(output.written.rows)
        return draft.publish(output.format, *map(msgspec.to_builtins, (output.summary, output.job)))

    def publish(self, draft: Draft, summary: Summary, job: ClickJob) -> str:
        """For a draft that already has its rows."""
        self._compare(summary)
        return draft.publish(FORMAT, msgspec.to_builtins(summary), msgspec.to_builtins(job))

    def _compare(self, summary: Summary) -> None:
        live = self.store.catalog(CLICKS).live
        if live is None:
            return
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
            hint = f"This build has only {sizes}. If that is wrong, run `tinyrec rollback`."
            summary.hints.append(hint)
