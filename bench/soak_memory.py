"""Samples of what a process holds, and whether that grows."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import psutil

_FEWEST_SAMPLES = 9


class Usage(NamedTuple):
    mib: float
    """Resident, less the pages of files, which the kernel takes back when it likes."""
    files: float
    """Open files and sockets."""
    threads: float

    @classmethod
    def of(cls, process: psutil.Process) -> "Usage":
        with process.oneshot():
            memory = process.memory_info()
            mib = (memory.rss - memory.shared) / 2**20
            return cls(mib, process.num_fds(), process.num_threads())


ALLOWED_GROWTH = Usage(mib=6, files=4, threads=4)
"""Pools of connections and threads fill now and then, and a heap moves by 5 MiB at a time."""


class Growth(NamedTuple):
    """The medians of the first and the last third of some samples, so that a peak is no trend."""

    first: Usage
    last: Usage

    @classmethod
    def of(cls, samples: Sequence[Usage]) -> "Growth":
        if len(samples) < _FEWEST_SAMPLES:
            raise ValueError(f"{len(samples)} samples are too few to judge")
        third = len(samples) // 3
        ends = samples[:third], samples[-third:]
        return cls(*(Usage(*map(median, zip(*some, strict=True))) for some in ends))

    def faults(self) -> list[str]:
        measures = zip(("MiB", "open files", "threads"), *self, ALLOWED_GROWTH, strict=True)
        return [
            f"grew from {first:.1f} to {last:.1f} {unit}"
            for unit, first, last, allowed in measures
            if last - first > allowed
        ]
