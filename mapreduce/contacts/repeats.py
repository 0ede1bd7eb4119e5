"""Of the tweets with one id, the first in the input is kept."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapreduce.arrays import encode
from mapreduce.contacts.block_files import Inbox
from mapreduce.contacts.channels import MENTIONS, REPEATS, SIGHTINGS, TEXT, TOTALS, Send
from mapreduce.contacts.summary import ContactTally
from tinyrec.ranking.sorting import Ints, Mask
from tinyrec.readers.tweets import Kind
from tinyrec.readers.values import as_mask


def find_repeats(inbox: Inbox, send: Send) -> ContactTally:
    """Tell both users of each repeat where it stands, and count the hashtags of the rest."""
    tweet_id, place, kind, sender, contact = inbox.columns(
        SIGHTINGS, "id", "place", "kind", "sender", "contact"
    )
    tweet, distinct = encode(pa.array(tweet_id))
    first_place = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(first_place, tweet, place)
    is_repeat = place != first_place[tweet]
    repeats = place[is_repeat]
    users = np.concatenate([sender[is_repeat], contact[is_repeat]])
    send(REPEATS, REPEATS.block(user=users, place=np.tile(repeats, 2)))

    places, hashtags = inbox.columns(MENTIONS, "place", TEXT)
    hashtag, names = encode(hashtags.filter(are_first(places, repeats)))
    send(TOTALS, TOTALS.block(text=names, count=np.bincount(hashtag)))

    kinds = np.bincount(kind[~is_repeat], minlength=len(Kind)).tolist()
    return ContactTally(
        tweets=len(distinct),
        repeats=len(repeats),
        replies=kinds[Kind.REPLY],
        retweets=kinds[Kind.RETWEET],
    )


def are_first(places: Ints, repeats: Ints) -> Mask:
    return ~as_mask(pc.is_in(pa.array(places), pa.array(repeats)))
