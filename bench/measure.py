"""Time a whole process, or watch its memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil

TINYREC = (sys.executable, "-m", "tinyrec_app")
LINES, ITEMS = 2_000_000, 100_000
"""The usual day."""
UNLEARNED = "--strategies=degree,session,popular"
"""For a benchmark that would otherwise spend most of its time learning rankers."""

# Programs are measured as installed: with cached bytecode, and with no settings of the user's.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "TINYREC_"))
}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tinyrec-bench-") as folder:
        yield Path(folder)


def run(command: Sequence[str], folder: Path) -> tuple[float, bytes]:
    """Return the seconds from start to exit, and the output."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - started, done.stdout


def build(folder: Path, *arguments: str) -> tuple[float, dict[str, Any]]:
    seconds, output = run([*TINYREC, "build", *arguments, "--min-share=0", "--json"], folder)
    return seconds, json.loads(output)


def generate(folder: Path, lines: int, items: int) -> str:
    name = f"day-{lines}-{items}.jsonl"
    run([*TINYREC, "generate", name, f"--lines={lines}", f"--items={items}"], folder)
    os.sync()  # or the first runs would compete with the log being written back
    return name


def spread(ratios: Sequence[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def warm(log: Path) -> None:
    """Read a log into the page cache, so that no run pays for the disk while another does not."""
    with log.open("rb") as file:
        while file.read(1 << 20):
            pass


def peak_mib(command: Sequence[str], folder: Path) -> int:
    """The most that a process and its children held at once. Shared pages count in each."""
    quiet = subprocess.DEVNULL
    process = psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=quiet, stderr=quiet)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} failed")
    return peak >> 20
