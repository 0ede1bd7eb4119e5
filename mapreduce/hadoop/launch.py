"""Launch a streaming job on Hadoop, or under mrjob's simulator of it."""

import logging
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from mrjob.step import StepFailedException

from mapreduce.budget import Budget, usable_cores
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.hadoop.failures import FAILURES_SETTING, reported_failure
from mapreduce.hadoop.options import HadoopOptions
from mapreduce.hadoop.runner import WatchedRunner, runner_arguments
from mapreduce.hadoop.splits import Ticket, write_tickets
from mapreduce.hadoop.streaming import SCRIPT_NAME, Pack
from mapreduce.inputs import share_out
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import NO_FILES, is_compressed, is_hidden, is_passed_over
from tinyrec.readers.layouts import Layout
from tinyrec.readers.prepared_logs import is_prepared
from tinyrec.readers.progress import Progress

_LOG_BYTES_PER_REDUCER = 2 << 30
_FEWEST_REDUCERS, _MOST_REDUCERS = 2, 500
_USUAL_COMPRESSION = 8
_LEAST_MEMORY = 256 << 20
_LARGEST_BLOCK = 64 << 20  # a block is one line, which the JVM holds several copies of

_REDUCERS = 3


def find_remote_files(patterns: Iterable[str], file_system: str) -> dict[str, int]:
    """Each file's size, by its URI, under the same rules as for local files."""
    scheme = file_system.partition("://")[0]
    found: dict[str, int] = {}
    for pattern in patterns:
        # With its host spelled out, a file that is named in both ways is read once.
        spelled = pattern.replace(f"{scheme}:///", f"{file_system}/", 1)
        try:
            listed = files.find_remote(spelled)
        except JobError as error:
            raise InputError(f"{pattern}: {error}") from None
        wanted = {path: size for path, size in listed if not is_passed_over(path, spelled)}
        if not wanted:
            raise InputError(f"{pattern}: {NO_FILES}")
        found |= wanted
    return found


@dataclass(frozen=True)
class HadoopRun:
    layouts: dict[str, Layout]
    """Files that every task can open by path."""
    remote: dict[str, int]
    options: HadoopOptions

    def write(
        self,
        pack: Pack,
        output: str,
        scratch: str,
        folder: Path,
        progress: Progress,
        note: Callable[[str], None],
    ) -> None:
        """`scratch` is a URI that tasks can reach; `folder` is on this machine."""
        # Hadoop decompresses all it splits, and passes over a hidden name even when given it.
        whole = {uri for uri in self.remote if is_compressed(uri) or is_hidden(PurePath(uri).name)}
        inputs = [uri for uri in self.remote if uri not in whole]
        # What was prepared on this machine goes to where every task can read it.
        sent = [name for name in self.layouts if is_prepared(name) and files.is_remote(scratch)]
        whole |= {f"{scratch}/{Path(name).name}" for name in sent}
        layouts = {name: layout for name, layout in self.layouts.items() if name not in sent}
        tickets: list[Ticket] = [*share_out(layouts, usable_cores()), *sorted(whole)]
        write_tickets(tickets or [[]], folder / "upload/tickets")
        for path in map(Path, sent):
            path.rename(folder / "upload" / path.name)
        (folder / "upload/failures").mkdir()
        files.upload(folder / "upload", scratch)
        if tickets or not inputs:
            inputs.append(f"{scratch}/tickets")

        # Hadoop cannot ship a file whose path has a space, as the spill folder's may.
        with tempfile.TemporaryDirectory(prefix="tinyrec-job-") as plain:
            job_class = pack(Path(plain) / SCRIPT_NAME)
            arguments = runner_arguments(self.options, self._reducers, scratch)
            arguments += [f"--block-bytes={self._block_bytes}", f"--local-tmp-dir={plain}"]
            job = job_class([*arguments, f"--output-dir={files.as_uri(output)}", *inputs])
            with WatchedRunner(job) as runner:
                runner.watch(job_class.STAGES, folder, progress, note)

    @property
    def _reducers(self) -> int:
        sizes = [(one.shape.file.size, one.shape.file.is_packed) for one in self.layouts.values()]
        sizes += [(size, is_compressed(uri)) for uri, size in self.remote.items()]
        size = sum(n * (_USUAL_COMPRESSION if is_packed else 1) for n, is_packed in sizes)
        wanted = min(max(size // _LOG_BYTES_PER_REDUCER, _FEWEST_REDUCERS), _MOST_REDUCERS)
        return self.options.reducers or wanted

    @property
    def _block_bytes(self) -> int:
        """The JVM has the other half of a task's memory."""
        memory = max(self.options.task_memory // 2, _LEAST_MEMORY)
        return min(Budget.within(memory, workers=1).block_bytes, _LARGEST_BLOCK)


def simulate(
    pack: Pack,
    layouts: dict[str, Layout],
    budget: Budget,
    folder: Path,
    output: Path,
    progress: Progress,
) -> None:
    logging.getLogger("mrjob").setLevel(logging.CRITICAL)
    folder = folder.absolute()
    write_tickets([*share_out(layouts, 2 * budget.workers)] or [[]], folder / "tickets")
    (folder / "failures").mkdir()
    streaming_job = pack(folder / SCRIPT_NAME)(
        [
            *("--no-conf", "--runner", "local", "--no-bootstrap-mrjob"),
            *("--python-bin", shlex.quote(sys.executable)),
            *("--local-tmp-dir", str(folder)),
            *("--num-cores", str(budget.workers)),
            *("--jobconf", f"{FAILURES_SETTING}={folder / 'failures'}"),
            *("--jobconf", f"mapreduce.job.reduces={_REDUCERS}"),
            *("--block-bytes", str(budget.block_bytes)),
            *("--output-dir", str(output.absolute())),
            str(folder / "tickets"),
        ]
    )
    progress.begin("Running under mrjob", 1)
    with streaming_job.make_runner() as runner:
        try:
            runner.run()
        except StepFailedException as error:
            failure = reported_failure(str(folder / "failures"))
            raise failure or JobError(f"mrjob's local runner failed: {error}") from None
