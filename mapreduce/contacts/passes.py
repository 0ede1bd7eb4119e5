"""A round as a pass over a folder, in bounded memory: for a whole job, or one reducer's share."""

from dataclasses import replace
from typing import NamedTuple

import msgspec

from mapreduce.arrays import BUCKETS
from mapreduce.budget import Budget, partitions
from mapreduce.contacts.channels import LEADERS
from mapreduce.contacts.hashtags import most_used
from mapreduce.contacts.inbox import Inbox, Spill
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.rounds import Round
from mapreduce.contacts.tally import Tally

_LARGEST_BLOCK = 32 << 20  # larger ones only miss the processor's cache more


class Pass(NamedTuple):
    job: ContactJob
    """With the most used hashtags among the excluded, if the round is told them."""
    inboxes: list[Inbox]
    tally: Tally


def block_bytes_of(budget: Budget) -> int:
    return min(budget.block_bytes, _LARGEST_BLOCK)


def plan_pass(job: ContactJob, round_: Round, spill: Spill, budget: Budget) -> Pass:
    """Partitions are chosen only now, when the weight of every bucket is known."""
    files = {channel.name: spill.files(channel) for channel in round_.reads}
    whole, tally = Inbox(files, range(BUCKETS), block_bytes_of(budget)), Tally()
    if LEADERS in round_.reads:
        best = most_used(whole.groups(LEADERS), job.exclude_top).to_pydict()
        job = msgspec.structs.replace(job, excluded=(*job.excluded, *best["hashtag"]))
        tally.most_used = list(zip(best["hashtag"], best["count"], strict=True))
    first, *others = map(spill.bytes_by_bucket, round_.reads)
    weights = sum(others, first)
    turns = int(weights.sum()) // whole.block_bytes // budget.workers + 1
    parts = partitions(weights, turns * budget.workers)
    return Pass(job, [replace(whole, buckets=whole.buckets[part]) for part in parts], tally)
