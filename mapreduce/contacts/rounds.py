"""The job's four rounds. A kernel reads one range of buckets, and sends to later rounds."""

from collections.abc import Callable
from typing import NamedTuple

from mapreduce.contacts import channels, hashtags
from mapreduce.contacts.cards import send_cards
from mapreduce.contacts.channels import Channel, Send
from mapreduce.contacts.inbox import Inbox
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.leaders import name_leaders
from mapreduce.contacts.pages import write_pages
from mapreduce.contacts.pairs import Pairs
from mapreduce.contacts.repeats import find_repeats
from mapreduce.contacts.tally import Tally
from mapreduce.packing import Sink


class Round(NamedTuple):
    stage: str
    kernel: Callable[[ContactJob, Inbox, Send, Sink], Tally]
    reads: tuple[Channel, ...]


def _sift(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> Tally:
    hashtags.tell_sizes(inbox, send)
    return find_repeats(inbox, send)


def _introduce(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> Tally:
    [repeats] = inbox.columns(channels.REPEATS, "place")
    pairs = Pairs.count(inbox, repeats)
    send_cards(inbox, pairs, repeats, send)
    hashtags.offer_hashtags(inbox, pairs, repeats, send)
    name_leaders(inbox, job.exclude_top, send)
    return pairs.tally


def _compare(job: ContactJob, inbox: Inbox, send: Send, _: Sink) -> Tally:
    hashtags.count_shared(inbox, job.excluded, send)
    return Tally()


def _write(job: ContactJob, inbox: Inbox, _: Send, sink: Sink) -> Tally:
    write_pages(inbox, sink)
    return Tally()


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
