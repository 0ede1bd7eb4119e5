"""How many hashtags two contacts share, and the most used ones, for `--exclude-top`.

One of the two must be sent the other's hashtags. It is always the one who has used fewer who sends,
so a celebrity's list is not copied to each of a million contacts.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.arrays import encode, index_in, slices_within
from mapreduce.contacts.block_files import Inbox
from mapreduce.contacts.channels import (
    KEPT,
    LEADERS,
    LINKS,
    OFFERS,
    PARTS,
    SHARED_TIME,
    SIZED_LINKS,
    TEXT,
    TOTALS,
    USES,
    Picked,
    Send,
    digits,
    untimed_parts,
)
from mapreduce.contacts.pairs import ContactPairs
from mapreduce.contacts.repeats import are_first
from tinyrec.ranking.sorting import Ints, ranges, run_bounds

_BYTES_PER_OFFER = 50
_SPACE, _NOTHING = pa.scalar(b" "), pa.scalar(b"")

_NONE = pa.table({TEXT: pa.array([], pa.binary()), "count": pa.array([], pa.int64())})


def tell_sizes(inbox: Inbox, send: Send) -> None:
    """Turn each link round, and add how many hashtags the user at this end has used."""
    [users] = inbox.columns(USES, "user")
    used_by, distinct = encode(pa.array(users))
    uses = np.append(np.bincount(used_by), 0)
    user, contact, place, kind = inbox.columns(LINKS, "user", "contact", "place", "kind")
    own = uses[index_in(user, distinct)]
    links = SIZED_LINKS.block(user=contact, contact=user, place=place, kind=kind, contact_uses=own)
    send(SIZED_LINKS, links)


def offer_hashtags(inbox: Inbox, pairs: ContactPairs, repeats: Ints, send: Send) -> None:
    users, place, hashtags = inbox.columns(USES, "user", "place", TEXT)
    used_by = index_in(users, pairs.users)
    # Counted as in `tell_sizes`, with the repeats, so that both ends choose the same sender.
    own_uses = np.bincount(used_by[used_by >= 0], minlength=len(pairs.users))[pairs.owner]
    may_share = (own_uses > 0) & (pairs.contact_uses > 0) & (pairs.user != pairs.contact)
    is_tie = own_uses == pairs.contact_uses
    sends = np.where(is_tie, pairs.user < pairs.contact, own_uses < pairs.contact_uses)

    hashtag, names = encode(hashtags)
    uses = np.sort(_pack(used_by, hashtag)[(used_by >= 0) & are_first(place, repeats)])
    bounds = run_bounds(uses)
    (owner, hashtag), count = np.divmod(uses[bounds[:-1]], 1 << 32), np.diff(bounds)

    kept = np.flatnonzero(np.isin(owner, pairs.owner[may_share & ~sends], kind="table"))
    user = pairs.users.to_numpy()[owner[kept]]
    send(KEPT, KEPT.block(user=user, count=count[kept], text=Picked(names, hashtag[kept])))

    offering = np.flatnonzero(may_share & sends)
    firsts = owner.searchsorted(np.arange(len(pairs.users) + 1))
    starts, lengths = firsts[pairs.owner[offering]], np.diff(firsts)[pairs.owner[offering]]
    for some in slices_within(lengths, inbox.block_bytes // _BYTES_PER_OFFER):
        rows, pair = ranges(starts[some], lengths[some]), np.repeat(offering[some], lengths[some])
        ends = {"user": pairs.contact[pair], "contact": pairs.user[pair]}
        send(OFFERS, OFFERS.block(**ends, count=count[rows], text=Picked(names, hashtag[rows])))


def count_shared(inbox: Inbox, excluded: Sequence[str], send: Send) -> None:
    """For each hashtag that both have used, the uses of both are added."""
    users, own_counts, hashtags = inbox.columns(KEPT, "user", "count", TEXT)
    (owner, keepers), (hashtag, names) = encode(pa.array(users)), encode(hashtags)
    order = np.argsort(own := _pack(owner, hashtag))
    own, own_counts = np.append(own[order], np.iinfo(np.int64).max), own_counts[order]
    is_counted = np.append(index_in(names, pa.array(excluded, pa.binary())) < 0, False)

    for user, contact, counts, hashtags in inbox.in_groups(
        OFFERS, "user", "contact", "count", TEXT
    ):
        hashtag = index_in(hashtags, names)
        rows = np.flatnonzero(is_counted[hashtag])
        theirs = _pack(index_in(user[rows], keepers), hashtag[rows])
        found = own.searchsorted(theirs)
        is_shared = own[found] == theirs
        rows, found = rows[is_shared], found[is_shared]
        bounds = run_bounds(user[rows], contact[rows])  # a pair's offers lie side by side
        uses = own_counts[found].astype(np.int64) + counts[rows]
        shared = np.diff(np.append(0, np.cumsum(uses))[bounds])
        text = pc.binary_join_element_wise(_SPACE, digits(np.tile(shared, 2)), _NOTHING)
        one, other = user[rows[bounds[:-1]]], contact[rows[bounds[:-1]]]
        send(PARTS, untimed_parts(np.append(one, other), np.append(other, one), SHARED_TIME, text))


def _pack(owner: Ints, hashtag: Ints) -> Ints:
    return owner.astype(np.int64) << 32 | hashtag


def name_leaders(inbox: Inbox, count: int, send: Send) -> None:
    hashtags, counts = inbox.columns(TOTALS, TEXT, "count")
    hashtag, names = encode(hashtags)
    best = _best([(names, np.bincount(hashtag, counts).astype(np.int64))], count)
    send(LEADERS, LEADERS.block(text=best[TEXT].combine_chunks(), count=best["count"].to_numpy()))


def most_used(leaders: Iterable[Sequence[Any]], count: int) -> list[tuple[str, int]]:
    """`leaders` are pairs of columns: hashtags, each of which comes once, and their uses."""
    return [(row[TEXT].decode(), row["count"]) for row in _best(leaders, count).to_pylist()]


def _best(totals: Iterable[Sequence[Any]], count: int) -> pa.Table:
    best = _NONE
    for more in totals:
        joined = pa.concat_tables([best, pa.table(list(more), schema=best.schema)])
        best = joined.sort_by([("count", "descending"), (TEXT, "ascending")])[:count]
    return best
