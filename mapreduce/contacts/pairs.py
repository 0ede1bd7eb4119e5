"""The contacts of some users, with their replies and retweets counted."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mapreduce.arrays import Ints, encode, order_by, run_bounds
from mapreduce.contacts.channels import SIZED_LINKS
from mapreduce.contacts.inbox import Inbox
from mapreduce.contacts.repeats import are_first
from mapreduce.contacts.tally import Tally
from readers.tweets import Kind


@dataclass(frozen=True)
class Pairs:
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
    def count(cls, inbox: Inbox, repeats: Ints) -> "Pairs":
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
    def tally(self) -> Tally:
        contacts = np.bincount(self.owner)
        most = int(contacts.max(initial=0))
        return Tally(
            users=len(self.users),
            pairs=int(np.count_nonzero(self.user <= self.contact)),
            most_contacts=(most, int(self.users.to_numpy()[contacts == most].max(initial=0))),
        )
