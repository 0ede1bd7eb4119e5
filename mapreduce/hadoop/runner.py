"""mrjob's Hadoop runner, made to show progress, say why it failed and stop its job with it."""

import logging
import os
import re
import shlex
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrjob.hadoop import HadoopJobRunner

from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.hadoop.failures import FAILURES_SETTING, reported_failure
from mapreduce.hadoop.options import HadoopOptions
from tinyrec.readers.progress import Progress

_PERCENTS = re.compile(r" map (\d+)% reduce (\d+)%")
_JOB_ID = re.compile(r"Running job: (job_\d\w+)")
_SHUFFLED = re.compile(r"Reduce shuffle bytes=(\d+)")
_TROUBLE = re.compile(r"(?!\s+at |\s.*=\d+$).*(Exception|Error|ERROR|failed|[Kk]illed|Killing)")
_LINES_SHOWN = 6
_JAVA_SHARE = 0.4
_PACKAGES = "tinyrec-packages"


def runner_arguments(options: HadoopOptions, reducers: int, scratch: str) -> list[str]:
    megabytes = options.task_memory >> 20
    jobconf = {
        "mapreduce.job.name": "tinyrec",
        "mapreduce.job.reduces": reducers,
        "mapreduce.job.heap.memory-mb.ratio": _JAVA_SHARE,
        "mapreduce.map.memory.mb": megabytes,
        "mapreduce.reduce.memory.mb": megabytes,
        FAILURES_SETTING: f"{scratch}/failures",
        **options.jobconf,
    }
    arguments = ["--no-conf", "--runner=hadoop", "--no-bootstrap-mrjob", "--cleanup=NONE"]
    arguments += ["--no-check-input-paths", f"--hadoop-bin={shlex.quote(files.hadoop())}"]
    arguments += [f"--hadoop-tmp-dir={scratch}", f"--step-output-dir={scratch}/steps"]
    arguments += [f"--python-bin={shlex.quote(options.task_python)}"]
    arguments += [f"--jobconf={key}={value}" for key, value in jobconf.items()]
    if options.task_packages:
        arguments += [f"--archives={files.as_uri(options.task_packages)}#{_PACKAGES}"]
        arguments += [f"--cmdenv=PYTHONPATH={_PACKAGES}"]
    if options.streaming_jar:
        arguments += [f"--hadoop-streaming-jar={options.streaming_jar.absolute()}"]
    return arguments


class WatchedRunner(HadoopJobRunner):  # type: ignore[misc]
    """It overrides private methods, which is why mrjob's version is pinned."""

    def __init__(self, job: Any) -> None:
        logging.getLogger("mrjob").setLevel(logging.CRITICAL)
        super().__init__(**job._runner_kwargs())

    def watch(
        self, stages: Sequence[str], folder: Path, progress: Progress, note: Callable[[str], None]
    ) -> None:
        """Run the job. With no YARN, its tasks run in `folder`."""
        if not self.get_hadoop_streaming_jar():
            raise JobError(
                "there is no hadoop-streaming jar under HADOOP_HOME or beside `hadoop`; "
                "name it with --streaming-jar"
            )
        self._stages, self._folder, self._progress, self._note = stages, folder, progress, note
        self.run()

    # `hadoop jar` ships local files by itself. mrjob would first start a JVM to upload each.
    def _upload_local_files(self) -> None:
        pass

    def _wd_mirror(self) -> None:
        return None

    def _step_input_uris(self, step_num: int) -> list[str]:
        return list(map(files.literal, super()._step_input_uris(step_num)))

    def _run_job_in_hadoop(self) -> None:
        for number, stage in enumerate(self._stages):
            started, step = time.monotonic(), _Step(self._progress)
            self._progress.begin(stage, 200)
            if not step.run(self._args_for_step(number), self._folder):
                failure = reported_failure(self._opts["jobconf"][FAILURES_SETTING])
                raise failure or JobError(
                    "\n".join([f"Hadoop failed at {stage!r}:", *step.troubles])
                )
            seconds, megabytes = time.monotonic() - started, step.shuffled / 1e6
            self._note(f"{stage} took {seconds:.1f} s, and shuffled {megabytes:,.1f} MB.")


class _Step:
    """One `hadoop jar`, followed through what it logs."""

    def __init__(self, progress: Progress) -> None:
        self.shuffled = 0
        self.troubles: deque[str] = deque(maxlen=_LINES_SHOWN)
        self._progress = progress
        self._done = 0
        self._cluster_job: str | None = None

    def run(self, command: list[str], folder: Path) -> bool:
        streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, **streams, process_group=0
        ) as hadoop:
            assert hadoop.stdout
            try:
                for line in hadoop.stdout:
                    self._hear(line.decode(errors="replace").rstrip())
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(hadoop.pid, signal.SIGKILL)
                if self._cluster_job:
                    subprocess.run([command[0], "job", "-kill", self._cluster_job], **streams)
                raise
        return hadoop.returncode == 0

    def _hear(self, line: str) -> None:
        if match := _PERCENTS.search(line):
            done = int(match[1]) + int(match[2])
            self._progress.advance(done - self._done)
            self._done = done
        elif match := _JOB_ID.search(line):
            self._cluster_job = match[1]
        elif match := _SHUFFLED.search(line):
            self.shuffled = int(match[1])
        elif _TROUBLE.match(line) and line.strip() not in self.troubles:
            self.troubles.append(line.strip())
