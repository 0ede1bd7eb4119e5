"""The job's four rounds. A kernel reads one range of buckets, and sends to later rounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from hbase_schema.contacts import ID_DIGITS, PAGE_BYTES, PAGE_DIGITS, PAGES
from hbase_schema.rows import SEPARATOR
from mapreduce.arrays import BUCKETS, encode_in_order, offsets_of, slices_within
from mapreduce.budget import Budget, partitions
from mapreduce.contacts import channels, hashtags
from mapreduce.contacts.block_files import BlockFile, Inbox, Spill
from mapreduce.contacts.channels import (
    CARD_TIME,
    LEADERS,
    PARTS,
    REPEATS,
    TEXT,
    Channel,
    Send,
    buckets_of_ids,
)
from mapreduce.contacts.hashtags import most_used, name_leaders
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.pairs import ContactPairs, send_cards
from mapreduce.contacts.repeats import are_first, find_repeats
from mapreduce.contacts.summary import ContactTally
from mapreduce.packed_rows import Sink, opaque_rows, row_keys
from tinyrec.ranking.sorting import Ints, changes, order_by, ranges, run_bounds, ties

_SEPARATOR = pa.scalar(SEPARATOR)

_CACHED_BYTES = 8 << 20
_BLOCKS = 24


def write_pages(inbox: Inbox, sink: Sink) -> None:
    """Where every page starts is known from the lengths, before any text is fetched."""
    rows, user = _in_order(inbox)
    if not len(rows):
        return
    part_starts = np.append(0, np.cumsum(inbox.text_lengths(PARTS)[rows]))
    bounds = run_bounds(user)
    user_starts = part_starts[bounds]
    counts = -(-np.diff(user_starts) // PAGE_BYTES)
    numbers = ranges(np.zeros_like(counts), counts)
    starts = np.append(np.repeat(user_starts[:-1], counts) + numbers * PAGE_BYTES, user_starts[-1])
    keys = page_keys(np.repeat(user[bounds[:-1]], counts), numbers)

    for some in slices_within(np.diff(starts), inbox.block_bytes):
        cuts = starts[some.start : some.stop + 1]
        first = part_starts.searchsorted(cuts[0], "right") - 1
        stop = part_starts.searchsorted(cuts[-1])
        texts = inbox.texts(PARTS, rows[first:stop])
        cuts = cuts - part_starts[first] + offsets_of(texts)[0]
        for batch in opaque_rows(PAGES, keys[some], texts.buffers()[2], cuts):
            sink(batch)


def page_keys(users: Ints, pages: Ints) -> pa.Array:
    """`page_key`, for many."""
    user, page = (
        pc.ascii_lpad(pc.cast(numbers, pa.string()), width, "0")
        for numbers, width in ((users, ID_DIGITS), (pages, PAGE_DIGITS))
    )
    return row_keys(buckets_of_ids(users), pc.binary_join_element_wise(user, page, _SEPARATOR))


def _in_order(inbox: Inbox) -> tuple[Ints, Ints]:
    """The rows of the parts that count, in the pages' order, and the user of each."""
    user, contact, place, time, tweet_id = inbox.columns(
        PARTS, "user", "contact", "place", "time", "id"
    )
    owner, users = encode_in_order(pa.array(user))
    by_key = np.argsort(order_by(buckets_of_ids(users.to_numpy())))[owner]
    other, contacts = encode_in_order(pa.array(contact))
    section = np.minimum(CARD_TIME - time, 2)  # the card, the shared hashtags, the tweets
    keys = by_key, len(contacts) - other, section
    rows = order_by(*keys)
    rows = rows[are_first(place, *inbox.columns(REPEATS, "place"))[rows]]

    # Most pairs have one tweet, so the wide keys are sorted only for the rest.
    tied, run = ties(changes(*(key[rows] for key in keys)))
    among = rows[tied]
    rows[tied] = among[np.lexsort((~tweet_id[among], -time[among], run))]
    return rows, user[rows]


class Round(NamedTuple):
    stage: str
    kernel: Callable[[ContactJob, Inbox, Send, Sink], ContactTally]
    reads: tuple[Channel, ...]


def _sift(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> ContactTally:
    hashtags.tell_sizes(inbox, send)
    return find_repeats(inbox, send)


def _introduce(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> ContactTally:
    [repeats] = inbox.columns(channels.REPEATS, "place")
    pairs = ContactPairs.count(inbox, repeats)
    send_cards(inbox, pairs, repeats, send)
    hashtags.offer_hashtags(inbox, pairs, repeats, send)
    name_leaders(inbox, job.exclude_top, send)
    return pairs.tally


def _compare(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> ContactTally:
    hashtags.count_shared(inbox, job.excluded, send)
    return ContactTally()


def _write(job: ContactJob, inbox: Inbox, _: Send, sink: Sink) -> ContactTally:
    write_pages(inbox, sink)
    return ContactTally()


ROUNDS = (
    Round(
        "Finding repeated tweets",
        _sift,
        (channels.SIGHTINGS, channels.MENTIONS, channels.USES, channels.LINKS),
    ),
    Round(
        "Grouping by user",
        _introduce,
        (channels.REPEATS, channels.SIZED_LINKS, channels.PROFILES, channels.USES, channels.TOTALS),
    ),
    Round("Comparing hashtags", _compare, (channels.KEPT, channels.OFFERS, channels.LEADERS)),
    Round("Writing contacts", _write, (channels.PARTS, channels.REPEATS)),
)


def is_read_after(number: int, channel: Channel) -> bool:
    return any(channel in later.reads for later in ROUNDS[number + 1 :])


class Pass(NamedTuple):
    job: ContactJob
    """With the most used hashtags among the excluded, if the round is told them."""
    inboxes: list[Inbox]
    tally: ContactTally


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

    tally = ContactTally()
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
