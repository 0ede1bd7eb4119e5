"""How many hashtags two contacts share.

One of the two must be sent the other's hashtags. It is always the one who has used fewer who sends,
so a celebrity's list is not copied to each of a million contacts.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.arrays import Ints, encode, index_in, run_bounds, slices_within
from mapreduce.contacts.channels import (
    KEPT,
    LEADERS,
    LINKS,
    OFFERS,
    PARTS,
    SHARED_TIME,
    SIZED_LINKS,
    TOTALS,
    USES,
    Picked,
    Send,
    untimed_parts,
)
from mapreduce.contacts.inbox import Inbox
from mapreduce.contacts.pairs import Pairs
from mapreduce.contacts.repeats import are_first

_BYTES_PER_USE = 100  # in a list, and while it is looked up
_SPACE, _NOTHING = pa.scalar(" "), pa.scalar("")


def tell_sizes(inbox: Inbox, send: Send) -> None:
    """Turn each link round, and add how many hashtags the user at this end has used."""
    [users] = inbox.columns(USES, "user")
    used_by, distinct = encode(pa.array(users))
    uses = np.append(np.bincount(used_by), 0)
    user, contact, place, kind = inbox.columns(LINKS, "user", "contact", "place", "kind")
    own = uses[index_in(user, distinct)]
    links = SIZED_LINKS.block(user=contact, contact=user, place=place, kind=kind, contact_uses=own)
    send(SIZED_LINKS, links)


def offer_hashtags(inbox: Inbox, pairs: Pairs, repeats: Ints, send: Send) -> None:
    users, place, hashtags = inbox.columns(USES, "user", "place", "hashtag")
    owner = index_in(users, pairs.users)
    # Counted as in `tell_sizes`, with the repeats, so that both ends choose the same sender.
    own_uses = np.bincount(owner[owner >= 0], minlength=len(pairs.users))[pairs.owner]
    may_share = (own_uses > 0) & (pairs.contact_uses > 0) & (pairs.user != pairs.contact)
    is_tie = own_uses == pairs.contact_uses
    sends = np.where(is_tie, pairs.user < pairs.contact, own_uses < pairs.contact_uses)

    kept = (owner >= 0) & are_first(place, repeats)
    lists = _counted(owner[kept], hashtags.filter(kept), len(pairs.users))
    keepers = np.flatnonzero(np.bincount(pairs.owner[may_share & ~sends]))
    send(KEPT, KEPT.block(user=pairs.users.to_numpy()[keepers], hashtags=Picked(lists, keepers)))

    offering = np.flatnonzero(may_share & sends)
    lengths = pc.list_value_length(lists).to_numpy()[pairs.owner[offering]]
    for some in slices_within(lengths, inbox.block_bytes // _BYTES_PER_USE):
        rows = offering[some]
        offered = Picked(lists, pairs.owner[rows])
        send(
            OFFERS,
            OFFERS.block(user=pairs.contact[rows], contact=pairs.user[rows], hashtags=offered),
        )


def count_shared(inbox: Inbox, excluded: Sequence[str], send: Send) -> None:
    """For each hashtag that both have used, the uses of both are added."""
    keepers, lists = inbox.columns(KEPT, "user", "hashtags")
    names, own_counts = lists.flatten().flatten()
    hashtag, distinct = encode(names)
    if not len(distinct):
        return
    own = pc.list_parent_indices(lists).to_numpy() * len(distinct) + hashtag
    order = np.argsort(own)
    own, own_counts = np.append(own[order], np.iinfo(np.int64).max), own_counts.to_numpy()[order]
    counts_for_score = np.append(index_in(distinct, pa.array(excluded, pa.string())) < 0, False)

    for offers in inbox.groups(OFFERS):
        user, contact = offers["user"].to_numpy(), offers["contact"].to_numpy()
        lists = offers["hashtags"].chunk(0)
        names, their_counts = lists.flatten().flatten()
        hashtag = index_in(names, distinct)
        known = np.flatnonzero(counts_for_score[hashtag])
        offer = pc.list_parent_indices(lists).to_numpy()[known]
        theirs = index_in(user, pa.array(keepers))[offer] * np.int64(len(distinct)) + hashtag[known]
        found = own.searchsorted(theirs)
        is_shared = own[found] == theirs
        uses = own_counts[found[is_shared]] + their_counts.to_numpy()[known[is_shared]]
        shared = np.bincount(offer[is_shared], uses).astype(np.int64)
        rows = np.flatnonzero(shared)
        text = pc.binary_join_element_wise(
            _NOTHING, pa.array(shared[rows]).cast(pa.string()), _SPACE
        )
        both = np.append(user[rows], contact[rows]), np.append(contact[rows], user[rows])
        twice = Picked(text.cast(pa.binary()), np.tile(np.arange(len(rows)), 2))
        send(PARTS, untimed_parts(*both, SHARED_TIME, twice))


def name_leaders(inbox: Inbox, count: int, send: Send) -> None:
    hashtags, counts = inbox.columns(TOTALS, "hashtag", "count")
    hashtag, names = encode(hashtags)
    totals = pa.table({"hashtag": names, "count": np.bincount(hashtag, counts).astype(np.int64)})
    best = most_used([totals], count)
    names, counts = best["hashtag"].combine_chunks(), best["count"].to_numpy()
    send(LEADERS, LEADERS.block(hashtag=names, count=counts))


def most_used(totals: Iterable[pa.Table], count: int) -> pa.Table:
    """Ties go by the hashtag's bytes. No hashtag may be in two of the tables."""
    best = LEADERS.schema.empty_table().select(["hashtag", "count"])
    for more in totals:
        joined = pa.concat_tables([best, more.select(best.column_names)])
        best = joined.sort_by([("count", "descending"), ("hashtag", "ascending")])[:count]
    return best


def _counted(owner: Ints, hashtags: pa.Array, owners: int) -> pa.Array:
    """For each owner, a list of their hashtags and how often they used each."""
    hashtag, names = encode(hashtags)
    uses = np.sort(owner.astype(np.int64) << 32 | hashtag)
    bounds = run_bounds(uses)
    distinct = uses[bounds[:-1]]
    entries = pa.StructArray.from_arrays(
        [names.take(distinct & 0xFFFFFFFF), np.diff(bounds)], ["hashtag", "count"]
    )
    starts = (distinct >> 32).searchsorted(np.arange(owners + 1))
    return pa.ListArray.from_arrays(starts.astype(np.int32), entries)
