"""A round as a pass over a folder, in bounded memory: for a whole job, or one reducer's share."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mapreduce.arrays import BUCKETS, Ints
from mapreduce.budget import Budget, partitions
from mapreduce.contacts.block_files import BlockFile, Spill
from mapreduce.contacts.channels import LEADERS, TEXT
from mapreduce.contacts.inbox import Inbox
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.leaders import most_used
from mapreduce.contacts.rounds import Round
from mapreduce.contacts.tally import Tally

_CACHED_BYTES = 8 << 20
_BLOCKS = 24


class Pass(NamedTuple):
    job: ContactJob
    """With the most used hashtags among the excluded, if the round is told them."""
    inboxes: list[Inbox]
    tally: Tally


def block_bytes_for(size: int, budget: Budget) -> int:
    """Small blocks stay in the processor's cache, but each partition must open every one."""
    return min(max(size // _BLOCKS, _CACHED_BYTES), budget.block_bytes)


def plan_pass(job: ContactJob, round_: Round, spill: Spill, budget: Budget) -> Pass:
    """Partitions are chosen only now, when the weight of every bucket is known."""
    files = {channel.name: spill.files(channel) for channel in round_.reads}
    weights = np.zeros(BUCKETS, np.int64)
    for channel in round_.reads:
        for file in files[channel.name]:
            sizes = np.diff(file.offsets(0, file.rows)) + channel.numbers.itemsize
            weights += np.bincount(file.buckets(), sizes, BUCKETS).astype(np.int64)
    block_bytes = block_bytes_for(size := int(weights.sum()), budget)
    parts = partitions(weights, (size // block_bytes // budget.workers + 1) * budget.workers)

    def inboxes(starts: list[int]) -> list[Inbox]:
        cuts = {name: _cuts(listed, starts) for name, listed in files.items()}
        return [
            Inbox(files, {name: rows[:, n : n + 2] for name, rows in cuts.items()}, block_bytes)
            for n in range(len(starts))
        ]

    tally = Tally()
    if files.get(LEADERS.name):
        [whole] = inboxes([0])
        tally.most_used = most_used(whole.in_groups(LEADERS, TEXT, "count"), job.exclude_top)
        job = replace(job, excluded=(*job.excluded, *dict(tally.most_used)))
    return Pass(job, inboxes([part.start for part in parts]), tally)


def _cuts(files: list[BlockFile], starts: list[int]) -> Ints:
    """For each file, the row at which each partition starts, and then its end."""
    cuts = np.empty((len(files), len(starts) + 1), np.int32)
    for rows, file in zip(cuts, files, strict=True):
        rows[:-1], rows[-1] = file.buckets().searchsorted(np.array(starts, np.uint16)), file.rows
    return cuts
