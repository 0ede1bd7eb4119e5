"""What each contact is told of a user: their latest profile, and the counts between the two."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.contacts import CONTACT, FIELD
from mapreduce.arrays import Ints, index_in, slices_within
from mapreduce.contacts.channels import CARD_TIME, PARTS, PROFILES, Send, digits, untimed_parts
from mapreduce.contacts.inbox import Inbox
from mapreduce.contacts.pairs import Pairs
from mapreduce.contacts.repeats import are_first

_CONTACT, _FIELD, _SPACE, _NOTHING = map(pa.scalar, (CONTACT, FIELD, b" ", b""))
_NO_PROFILE = pa.array([FIELD])
_BYTES_BESIDE_A_PROFILE = 64


def send_cards(inbox: Inbox, pairs: Pairs, repeats: Ints, send: Send) -> None:
    profiles = _latest_profiles(inbox, pairs.users, repeats)
    about = pc.binary_join_element_wise(
        _CONTACT, digits(pairs.users), _FIELD, profiles, _FIELD, _NOTHING
    )
    sizes = pc.binary_length(about).to_numpy()[pairs.owner] + _BYTES_BESIDE_A_PROFILE
    for some in slices_within(sizes, inbox.block_bytes // 2):
        counts = digits(pairs.replies[some]), _SPACE, digits(pairs.retweets[some])
        cards = pc.binary_join_element_wise(about.take(pairs.owner[some]), *counts, _NOTHING)
        send(PARTS, untimed_parts(pairs.contact[some], pairs.user[some], CARD_TIME, cards))


def _latest_profiles(inbox: Inbox, users: pa.Array, repeats: Ints) -> pa.Array:
    """By the tweet's time, then its id. In a retweet of oneself, the outer profile is the later."""
    user, place, *recency = inbox.columns(PROFILES, "user", "place", "time", "id", "is_own")
    owner = index_in(user, users)
    rows = np.flatnonzero((owner >= 0) & are_first(place, repeats))
    for key in recency:
        highest = np.zeros(len(users), key.dtype)
        np.maximum.at(highest, owner[rows], key[rows])
        rows = rows[key[rows] == highest[owner[rows]]]
    chosen = np.full(len(users), len(rows))  # someone who is only replied to has none
    chosen[owner[rows]] = np.arange(len(rows))
    return pa.concat_arrays([inbox.texts(PROFILES, rows), _NO_PROFILE]).take(chosen)
