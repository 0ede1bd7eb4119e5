"""Share a memory limit among processes, and buckets among tasks."""

import os
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tinyrec.ranking.sorting import Ints, changes

_MIB = 1 << 20
_PARENT = 128 * _MIB
_IDLE_WORKER = 96 * _MIB
_LEAST_WORKSPACE = 64 * _MIB
_WORKSPACE_PER_BLOCK_BYTE = 10
_LARGEST_BLOCK = 256 * _MIB


@dataclass(frozen=True)
class Budget:
    workers: int
    block_bytes: int

    @classmethod
    def within(cls, memory: int, workers: int | None = None) -> "Budget":
        """Use every core, or as many as the memory can feed."""
        affordable = (memory - _PARENT) // (_IDLE_WORKER + _LEAST_WORKSPACE)
        workers = max(1, min(workers or usable_cores(), affordable))
        # A lone worker is the parent itself.
        workspace = (memory - _PARENT) // workers - (_IDLE_WORKER if workers > 1 else 32 * _MIB)
        return cls(workers, min(workspace // _WORKSPACE_PER_BLOCK_BYTE, _LARGEST_BLOCK))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def partitions(weights: Ints, count: int) -> list[slice]:
    """Cut buckets into about `count` ranges of even weight. A heavy bucket gets one to itself."""
    filled = np.flatnonzero(weights)
    if not len(filled):
        return []
    shares = weights[filled] * (count / int(weights.sum()))
    opens = changes((np.cumsum(shares) - shares).astype(np.int64)) | (shares >= 0.999)
    starts = [*filled[opens].tolist(), int(filled[-1]) + 1]
    return [slice(start, stop) for start, stop in pairwise(starts)]
