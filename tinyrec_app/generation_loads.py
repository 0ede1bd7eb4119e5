"""A build's second half: rows into a new generation, and that generation live."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from hbase_schema.bulk_load import RowFiles, missing_command
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.job_folder import JobOutput
from mapreduce.clicks.outputs import tables_of
from mapreduce.row_folder import RowFolder
from tinyrec.readers.errors import DEFAULT_MIN_SHARE, check_share, refusal
from tinyrec.readers.progress import Progress
from tinyrec.storage.stores.errors import command
from tinyrec.storage.stores.lifecycle import Draft, new_generation
from tinyrec.storage.stores.store import Store
from tinyrec_app.datasets import CLICK_DATA, Dataset


class BuildSummary(Protocol):
    @property
    def pairs(self) -> int: ...

    @property
    def hints(self) -> list[str]: ...


@dataclass(frozen=True, kw_only=True)
class Load:
    store: Store
    progress: Progress
    note: Callable[[str], None]
    dataset: Dataset
    min_share: float = 0
    """With 0, any build goes live."""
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
        self.check_size(output.summary, output.rows.written.rows)
        self.fill(draft, output.rows, bulk)
        return self.publish(draft, output.summary, output.job)

    def fill(self, draft: Draft, rows: RowFolder, bulk: bool) -> None:
        if bulk:
            rows.check()
            files = RowFiles(rows.glob, rows.written.size, self.jobconf, self.dataset.opaque_tables)
            draft.bulk_load(files, self.progress)
        else:
            for batch in rows.batches(self.progress):
                draft.put(batch)
        draft.expect(rows.written.rows)

    def publish(self, draft: Draft, summary: BuildSummary, settings: object) -> str:
        """Make a draft live that already has its rows."""
        live, largest = self.store.catalog(self.dataset.name).live, 0
        if live and self.min_share:  # a build that is forced through starts the comparison afresh
            largest = max(live.largest_earlier, live.summary[self.dataset.measure])
        return draft.publish(
            self.dataset.format,
            msgspec.to_builtins(summary),
            msgspec.to_builtins(settings),
            largest,
        )

    def check_size(self, summary: BuildSummary, rows: Mapping[str, int]) -> None:
        """Refuse a build that is empty or too small. One that is let through gets a hint."""
        dataset, min_share = self.dataset, self.min_share
        measure, table = dataset.measure, dataset.tables[0]
        size = getattr(summary, measure)
        if live := self.store.catalog(dataset.name).live:
            live_size, where = live.summary[measure], f"the live generation, {live.id}"
            check_share(size, live_size, min_share, measure, where)
            # Builds that each shrink by less than the limit must not add up to the same loss.
            check_share(size, live.largest_earlier, min_share / 2, measure, "an earlier build")
            if summary.pairs:
                # A misread column can keep every click, and still leave hardly any list.
                lists = rows.get(table, 0)
                check_share(lists, live.rows[table], min_share / 2, dataset.main_rows, where)
            if size < DEFAULT_MIN_SHARE * live_size:
                summary.hints.append(
                    f"This build has only {size:,} {measure}, {size / live_size:.1%} of the "
                    f"{live_size:,} in {live.id}. If that is wrong, run "
                    f"`{command(dataset.name, 'rollback')}`."
                )
        if min_share and not summary.pairs:
            raise refusal(f"this build has {size:,} {measure} and no pairs: {dataset.no_pairs}")


def click_data(rules: RowSettings) -> Dataset:
    """The data set of clicks, with the tables of a build's strategies."""
    more = tuple(table for table in tables_of(rules) if table not in CLICK_DATA.tables)
    return CLICK_DATA._replace(tables=CLICK_DATA.tables + more, opaque_tables=more)
