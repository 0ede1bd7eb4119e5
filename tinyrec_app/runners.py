"""A job's input, and the runner that was chosen for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mapreduce.budget import Budget
from mapreduce.hadoop import files
from mapreduce.hadoop.files import scratch_folder
from mapreduce.hadoop.options import HadoopOptions
from mapreduce.inputs import find_layouts
from tinyrec.readers.errors import InputError
from tinyrec.readers.layouts import Format
from tinyrec.readers.progress import Progress

if TYPE_CHECKING:
    from mapreduce.hadoop.streaming import Pack


@dataclass(frozen=True)
class Runner:
    name: str
    budget: Budget
    hadoop: HadoopOptions


class Run:
    """Making one looks at the input, so that a wrong path fails before any other work."""

    def __init__(self, runner: Runner, patterns: Sequence[str], form: Format) -> None:
        self._runner = runner
        remote = list(filter(files.is_remote, patterns))
        local = [files.local_path(pattern) for pattern in patterns if pattern not in remote]
        self.layouts = find_layouts(local, form)
        self.remote: dict[str, int] = {}
        if runner.name == "hadoop":
            from mapreduce.hadoop.launch import find_remote_files  # mrjob is slow to import

            self._file_system = files.default_file_system()
            self.remote = find_remote_files(remote, self._file_system)
        elif remote:
            raise InputError(f"{remote[0]}: only --runner hadoop reads from a cluster")
        if patterns and not (self.layouts or self.remote):
            raise InputError(f"{', '.join(patterns)}: the input holds no records")

    @contextmanager
    def scratch(self, purpose: str, folder: Path) -> Iterator[str]:
        """A place that the job's tasks can write to. `folder` is on this machine."""
        if self._runner.name != "hadoop":
            yield str(folder)
            return
        with scratch_folder(self._runner.hadoop.tmp_dir, self._file_system, purpose, folder) as uri:
            yield uri

    def stream(
        self,
        pack: "Pack",
        output: str,
        scratch: str,
        folder: Path,
        progress: Progress,
        note: Callable[[str], None],
    ) -> None:
        """Run a streaming job on Hadoop, or under mrjob's simulator."""
        from mapreduce.hadoop.launch import HadoopRun, simulate

        if self._runner.name == "hadoop":
            run = HadoopRun(self.layouts, self.remote, self._runner.hadoop)
            run.write(pack, output, scratch, folder, progress, note)
        else:
            path = Path(files.local_path(output))
            simulate(pack, self.layouts, self._runner.budget, folder, path, progress)
