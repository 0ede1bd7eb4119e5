"""A whole build: run the click job into a new generation, and make that live."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hbase_schema.rows import CLICKS
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.summary import Summary
from mapreduce.hadoop.options import HadoopOptions
from mapreduce.spill import spill_folder
from readers.progress import Progress
from stores.store import Store
from tinyrec.counting import Count
from tinyrec.datasets import click_data
from tinyrec.loading import Load
from tinyrec.running import Runner

_Note = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Build:
    job: ClickJob
    store: Store
    budget: Budget
    runner: str = "local"
    hadoop: HadoopOptions = field(default_factory=HadoopOptions)
    spill_dir: Path | None = None
    min_share: float = 0
    puts: bool = False

    def run(self, patterns: Sequence[str], progress: Progress, note: _Note) -> tuple[str, Summary]:
        """Return the new generation's id and its summary."""
        self.store.catalog(CLICKS)  # a store that cannot be read fails before the work, not after
        count = self._count(patterns, progress, note)
        load = Load(
            store=self.store,
            dataset=click_data(self.job.rules),
            progress=progress,
            note=note,
            min_share=self.min_share,
            puts=self.puts,
            jobconf=self.hadoop.jobconf,
        )
        spill_dir = self.spill_dir or self.store.local_folder or Path(tempfile.gettempdir())
        with load.draft() as draft, spill_folder(spill_dir.absolute()) as folder:
            bulk = load.chooses_bulk(draft)
            if self.runner == "local" and not bulk:
                summary = count.into_sink(draft.put, folder)
                load.check_size(summary, draft.rows)
                return load.publish(draft, summary, self.job), summary
            with count.into_scratch(str(self.store), folder) as output:
                return load.publish_output(draft, output, bulk), output.summary

    def write(
        self, patterns: Sequence[str], output: str, progress: Progress, note: _Note
    ) -> Summary:
        """Run the job into a folder for `tinyrec load`, and leave the store alone."""
        count = self._count(patterns, progress, note)
        with spill_folder((self.spill_dir or Path(tempfile.gettempdir())).absolute()) as folder:
            return count.into_folder(output, folder).summary

    def _count(self, patterns: Sequence[str], progress: Progress, note: _Note) -> Count:
        runner = Runner(self.runner, self.budget, self.hadoop)
        return Count(self.job, runner, patterns, progress, note)
