"""The contacts of some users with their counts, and the card that each contact is sent."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.contacts import CONTACT, FIELD
from mapreduce.arrays import encode, index_in, slices_within
from mapreduce.contacts.block_files import Inbox
from mapreduce.contacts.channels import (
    CARD_TIME,
    PARTS,
    PROFILES,
    SIZED_LINKS,
    Send,
    digits,
    untimed_parts,
)
from mapreduce.contacts.repeats import are_first
from mapreduce.contacts.summary import ContactTally
from tinyrec.ranking.sorting import Ints, order_by, run_bounds
from tinyrec.readers.tweets import Kind

_CONTACT, _FIELD, _SPACE, _NOTHING = map(pa.scalar, (CONTACT, FIELD, b" ", b""))
_NO_PROFILE = pa.array([FIELD])
_BYTES_BESIDE_A_PROFILE = 64


@dataclass(frozen=True)
class ContactPairs:
    users: pa.Array
    """Those who have a contact. The other fields have a value for each pair."""
    owner: Ints
    """An index into `users`."""
    user: Ints
    contact: Ints
    contact_uses: Ints
    replies: Ints
    retweets: Ints

    @classmethod
    def count(cls, inbox: Inbox, repeats: Ints) -> "ContactPairs":
        place, *columns = inbox.columns(
            SIZED_LINKS, "place", "user", "contact", "contact_uses", "kind"
        )
        kept = are_first(place, repeats)
        user, contact, contact_uses, kind = (column[kept] for column in columns)
        (owner, users), (other, _) = encode(pa.array(user)), encode(pa.array(contact))
        order = order_by(owner, other)
        bounds = run_bounds(owner[order], other[order])
        replies = np.diff(np.append(0, np.cumsum(kind[order] == Kind.REPLY))[bounds])
        each = (column[order[bounds[:-1]]] for column in (owner, user, contact, contact_uses))
        owner, user, contact, contact_uses = each
        return cls(users, owner, user, contact, contact_uses, replies, np.diff(bounds) - replies)

    @property
    def tally(self) -> ContactTally:
        contacts = np.bincount(self.owner)
        most = int(contacts.max(initial=0))
        return ContactTally(
            users=len(self.users),
            pairs=int(np.count_nonzero(self.user <= self.contact)),
            most_contacts=(most, int(self.users.to_numpy()[contacts == most].max(initial=0))),
        )


def send_cards(inbox: Inbox, pairs: ContactPairs, repeats: Ints, send: Send) -> None:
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
