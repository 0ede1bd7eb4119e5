"""Carry a task's own error to the launcher. Hadoop says only that a subprocess failed."""

import json
import os
import socket
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mapreduce.errors import JobError
from mapreduce.hadoop import files
from tinyrec.readers.errors import InputError

FAILURES_SETTING = "tinyrec.failures"
"""A job setting: the folder that tasks write their errors to."""


@contextmanager
def reporting_failure() -> Iterator[None]:
    """Around all that a script does, its imports included."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - whatever it is, the launcher must hear of it
        message = _describe(error)
        print(message, file=sys.stderr)
        if folder := _setting(FAILURES_SETTING):
            record = {"bad_input": isinstance(error, InputError), "message": message}
            name = _setting("mapreduce.task.attempt.id")
            files.write_file(f"{folder}/{name}", json.dumps(record).encode() + b"\n")
        sys.exit(1)


def reported_failure(folder: str) -> Exception | None:
    """A task that fails the job fails each time it is tried, so its error is the commonest."""
    with suppress(JobError):
        for line, _ in Counter(files.read_lines(folder, "attempt*")).most_common(1):
            record = json.loads(line)
            return (InputError if record["bad_input"] else JobError)(record["message"])
    return None


def _setting(name: str) -> str | None:
    return os.environ.get(name.replace(".", "_"))


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    failed = f"a task failed on {socket.gethostname()}"
    if isinstance(error, ImportError):
        return (
            f"{failed}: {error}, under {sys.executable} (Python {sys.version.split()[0]}). "
            "Name another with --task-python, or ship the packages with --task-packages"
        )
    if isinstance(error, JobError | OSError):
        return f"{failed}: {error}"
    return f"{failed}:\n{''.join(traceback.format_exception(error)).rstrip()}"
