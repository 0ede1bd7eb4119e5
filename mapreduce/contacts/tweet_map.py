"""The map: each tweet, taken apart into what each round needs of it."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.contacts import FIELD, REPLY, RETWEET, TAG
from mapreduce.arrays import in_groups
from mapreduce.contacts.channels import (
    LINKS,
    MENTIONS,
    PARTS,
    PROFILES,
    SIGHTINGS,
    USES,
    Picked,
    Send,
)
from mapreduce.contacts.job import ContactJob
from tinyrec.ranking.sorting import Ints
from tinyrec.readers.pieces import Piece
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance
from tinyrec.readers.tweets import Kind, read_tweets

_NUMBERS = ("id", "place", "time", "kind", "sender", "contact")
_OPENINGS = pa.array([b"", FIELD + REPLY, FIELD + RETWEET])  # by kind
_FIELD, _TAG, _BETWEEN_TAGS, _NOTHING = map(pa.scalar, (FIELD, TAG, TAG + TAG, b""))


def map_tweets(
    pieces: Iterable[Piece],
    offset: int,
    job: ContactJob,
    block_bytes: int,
    send: Send,
    advance: Advance,
) -> list[PieceReport]:
    """`offset` is how far into their file the pieces' own offsets begin."""
    reports: list[PieceReport] = []

    def batches() -> Iterable[pa.Table]:
        for piece in pieces:
            reports.append(report := PieceReport(path=piece.path, start=offset + piece.start))
            place = job.place_of(piece.path, report.start)
            tables = read_tweets(piece, job.stream, report, advance)
            yield from map(partial(_encoded, place), filter(len, tables))

    for group in in_groups(batches(), block_bytes):
        _take_apart(pa.concat_tables(group), bool(job.exclude_top), send)
    return reports


def _encoded(first_place: int, tweets: pa.Table) -> pa.Table:
    """Write texts as pages hold them, while the batch is still in the processor's cache."""
    column = {name: tweets[name].chunk(0) for name in tweets.column_names}
    kind = column["kind"].to_numpy()
    hashtags = pc.binary_join(column["hashtags"], _BETWEEN_TAGS)
    written = _OPENINGS.take(kind), column["text"], _TAG, hashtags, _TAG
    profiles = {
        f"{who}_profile": pc.binary_join_element_wise(
            column[f"{who}_name"], column[f"{who}_description"], _FIELD
        )
        for who in ("sender", "contact")
    }
    column["place"] = column["line"].to_numpy() + first_place
    column["text"] = pc.binary_join_element_wise(*written, _NOTHING)
    return pa.table({name: column[name] for name in (*_NUMBERS, "text", "hashtags")} | profiles)


def _take_apart(tweets: pa.Table, counts_hashtags: bool, send: Send) -> None:
    tweet_id, place, time, kind, sender, contact = (tweets[name].to_numpy() for name in _NUMBERS)
    sightings = SIGHTINGS.block(id=tweet_id, place=place, kind=kind, sender=sender, contact=contact)
    send(SIGHTINGS, sightings)

    lists = tweets["hashtags"].combine_chunks()
    hashtag, of = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    send(USES, USES.block(user=sender[of], place=place[of], text=hashtag))
    if counts_hashtags:
        send(MENTIONS, MENTIONS.block(id=tweet_id[of], place=place[of], text=hashtag))

    def stamps(rows: Ints) -> dict[str, Ints]:
        return {"place": place[rows], "time": time[rows], "id": tweet_id[rows]}

    # A retweet also tells of its original's sender, as of the retweet's own time.
    count, users = len(tweets), np.concatenate([sender, contact])
    told = np.concatenate([np.arange(count), count + np.flatnonzero(kind == Kind.RETWEET)])
    texts = pa.concat_arrays([*tweets["sender_profile"].chunks, *tweets["contact_profile"].chunks])
    is_own, text = (told < count).view(np.uint8), Picked(texts, told)
    send(
        PROFILES, PROFILES.block(user=users[told], is_own=is_own, text=text, **stamps(told % count))
    )

    # A contact tweet belongs to both of its users, and once to one who is both.
    forth = np.flatnonzero(kind != Kind.PLAIN)
    back = forth[sender[forth] != contact[forth]]
    rows = np.concatenate([forth, back])
    pair = {
        "user": np.concatenate([sender[forth], contact[back]]),
        "contact": np.concatenate([contact[forth], sender[back]]),
    }
    send(LINKS, LINKS.block(**pair, place=place[rows], kind=kind[rows]))
    text = Picked(tweets["text"].combine_chunks(), rows)
    send(PARTS, PARTS.block(**pair, **stamps(rows), text=text))
