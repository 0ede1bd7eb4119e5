"""Twitter streams to tables of the tweets that are whole, have a hashtag and are in a language."""

import array
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from tinyrec.readers.columns import ColumnMapping
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import open_bytes
from tinyrec.readers.layouts import Layout
from tinyrec.readers.pieces import Piece
from tinyrec.readers.report import PieceReport
from tinyrec.readers.shapes import documents
from tinyrec.readers.shapes.archives import files_in
from tinyrec.readers.shapes.detection import as_lines
from tinyrec.readers.shapes.json_keys import JsonRecords
from tinyrec.readers.text import Advance, read_lines
from tinyrec.readers.tweet_records import Hashtag, Id, Tweet, User, read_times, records_in
from tinyrec.readers.values import Converted, as_mask

_BLOCK_BYTES = 256 << 10  # a block stays in the processor's cache
_BATCH_TWEETS = 4096
_FIELDS = (
    *("line", "id", "time", "kind", "text", "hashtags"),
    *("sender", "sender_name", "sender_description"),
    *("contact", "contact_name", "contact_description"),
)
_TEXTS = ("text", "sender_name", "sender_description", "contact_name", "contact_description")
_IDS = {"id": "tweet's id", "sender": "user's id", "contact": "contact's id"}
_NOBODY = User()
_OPENS_ARRAY = re.compile(rb"\s*\[\s*\{(?!.*\]\s*\n\{)")  # and is not one odd line among objects

MAX_LIST_BYTES = 16 << 20
_NEVER_IN_A_HASHTAG = re.compile(r"""[\s,;"'#]""")


class Kind(IntEnum):
    PLAIN = 0
    REPLY = 1
    RETWEET = 2


class StreamFormat(Struct, frozen=True, kw_only=True):
    languages: tuple[str, ...]
    encoding: str | None = None

    def layouts_of(self, paths: Iterable[Path]) -> dict[str, Layout]:
        found = (as_lines(file, self.encoding) for path in paths for file in files_in(path))
        shapes = (
            JsonRecords(file, "json" if _OPENS_ARRAY.match(first.text) else None)
            for file, first in found
            if first
        )
        return {shape.file.name: Layout(shape, ColumnMapping({})) for shape in shapes}


def read_tweets(
    piece: Piece, form: StreamFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    """A plain tweet has no text, and its sender as `contact`. Only retweets have two profiles."""
    batch = _Batch(frozenset(form.languages), report)
    shape = piece.layout.shape
    blocks = read_lines(shape.file, piece.start, piece.end, _BLOCK_BYTES, report, advance)
    if isinstance(shape, JsonRecords) and shape.document:
        records = documents.read_records(shape.file, shape.document, advance)
        blocks = (record.replace(b"\n", b" ") + b"\n" for record in records)
    for lines in blocks:
        batch.add(report.lines + 1, records_in(lines, report))
        if batch.is_full:
            yield batch.take()
    yield batch.take()


class _Batch:
    """Values lie in one flat list, tweet after tweet, which is the quickest to fill and to cut."""

    def __init__(self, languages: frozenset[str], report: PieceReport) -> None:
        self._languages = languages
        self._report = report
        self._values: list[Any] = []
        self._hashtags: list[Hashtag] = []
        self._left_out: list[str] = []

    @property
    def is_full(self) -> bool:
        return len(self._values) // len(_FIELDS) + len(self._left_out) >= _BATCH_TWEETS

    def add(self, first_line: int, records: Iterable[Tweet | None]) -> None:
        values, all_hashtags, leave_out = self._values, self._hashtags, self._left_out.append
        languages, (plain, reply, retweet) = self._languages, map(int, Kind)
        tweet_id: Id
        sender: Id
        contact: Id
        for line, tweet in enumerate(records, first_line):
            if tweet is None:
                continue
            user = tweet.user or _NOBODY
            if (tweet_id := tweet.id_str) is None and (tweet_id := tweet.id) is None:
                leave_out("no id" if tweet.delete is None else "delete notice")
            elif (sender := user.id_str) is None and (sender := user.id) is None:
                leave_out("no user id")
            elif tweet.created_at is None:
                leave_out("no created_at")
            elif not tweet.text:
                leave_out("no text")
            elif not (tweet.entities and (hashtags := tweet.entities.hashtags)):
                leave_out("no hashtags")
            elif tweet.lang not in languages:
                leave_out("language not in --languages")
            else:
                kind, other = reply, _NOBODY
                if (contact := tweet.in_reply_to_user_id_str) is None:
                    contact = tweet.in_reply_to_user_id
                if original := tweet.retweeted_status:
                    if contact is not None:
                        self._report.doubt("reply is a retweet too, and counts as that", line)
                    kind, other = retweet, original.user or _NOBODY
                    if (contact := other.id_str) is None and (contact := other.id) is None:
                        self._report.doubt("retweeted user has no id, so is no contact", line)
                if contact is None:
                    kind, contact, tweet.text = plain, sender, ""
                all_hashtags += hashtags
                values += (
                    line, tweet_id, tweet.created_at, kind, tweet.text, len(hashtags),
                    sender, user.screen_name or "", user.description or "",
                    contact, other.screen_name or "", other.description or "",
                )  # fmt: skip

    def take(self) -> pa.Table:
        listed = {name: self._values[n :: len(_FIELDS)] for n, name in enumerate(_FIELDS)}
        # Python, like Java, lowers the dotted I and the final sigma in full. Arrow does not.
        hashtags = pa.array([hashtag.text.lower() for hashtag in self._hashtags], pa.binary())
        ends = np.cumsum(array.array("q", [0, *listed["hashtags"]])).astype(np.int32)
        converted = {name: _read_ids(listed[name], what) for name, what in _IDS.items()}
        converted["time"] = read_times(pa.array(listed["time"], pa.string()))
        tweets = pa.table(
            {
                "line": np.frombuffer(array.array("q", listed["line"]), np.int64),
                "kind": np.frombuffer(bytes(listed["kind"]), np.uint8),
                "hashtags": pa.ListArray.from_arrays(ends, hashtags),
                **{name: pa.array(listed[name], pa.binary()) for name in _TEXTS},
                **{name: column.values for name, column in converted.items()},
            }
        )
        for reason, count in Counter(self._left_out).items():
            self._report.leave_out(reason, count)
        for held in (self._values, self._hashtags, self._left_out):
            held.clear()
        return self._without_bad(tweets, converted, listed)

    def _without_bad(
        self, tweets: pa.Table, converted: dict[str, Converted], listed: dict[str, list[Any]]
    ) -> pa.Table:
        good = np.ones(len(tweets), bool)
        for name, column in converted.items():
            for reason, rows in column.faults.items():
                for row in np.flatnonzero(rows & good).tolist():
                    self._report.reject(reason, listed["line"][row], repr(listed[name][row]))
                good &= ~rows
        return tweets if good.all() else tweets.filter(good)


def _read_ids(ids: list[int | float], what: str) -> Converted:
    with suppress(TypeError, OverflowError):
        return Converted(pa.array(np.frombuffer(array.array("Q", ids), np.uint64)), {})
    exact = pa.array([int(n) if _is_exact(n) else None for n in ids], pa.uint64())
    reason = f"{what} is not a whole number of 64 bits, or has lost digits"
    return Converted(exact, {reason: as_mask(exact.is_null())})


def _is_exact(number: int | float) -> bool:
    if isinstance(number, float):
        return 0 <= number < 2**53 and number.is_integer()
    return 0 <= number < 2**64


class HashtagList(NamedTuple):
    hashtags: list[str]
    """In lower case, without their `#`, and sorted."""
    report: PieceReport


def read_hashtags(path: str) -> HashtagList:
    with open_bytes(path) as (stream, _):
        content = stream.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise InputError(f"{path}: a list of hashtags may have {MAX_LIST_BYTES >> 20} MiB")
    try:
        lines = list(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as that") from None
    if b"\0" in content:
        raise InputError(f"{path}: looks like UTF-16; save it as UTF-8")
    hashtags, report = set(), PieceReport(path=path, start=0)
    for number, line in enumerate(lines, 1):
        hashtags.add(hashtag := line.strip().lstrip("#\uff03").lower())
        if _NEVER_IN_A_HASHTAG.search(hashtag):
            report.doubt("more than a hashtag on a line", number, repr(hashtag))
    return HashtagList(sorted(hashtags - {""}), report)
