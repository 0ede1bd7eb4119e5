"""Lines of a Twitter stream to records that hold only the fields in use."""

import io
import json
import re
from contextlib import suppress

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from tinyrec.readers.errors import BadValueError
from tinyrec.readers.report import PieceReport
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import Converted, convert_distinct

NOT_AN_OBJECT = "not a JSON object"

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

Id = int | float | None
"""A program that passed the number through a float may have spoilt it, but not its `_str` twin."""

_TWITTER = TimeReader(pattern="%a %b %d %H:%M:%S %z %Y")
_CLOCK = 11, 19
_DAY_ONE, _SPACE = pa.scalar(b"1970-01-01"), pa.scalar(b" ")


class User(Struct, gc=False):
    id: Id = None
    id_str: int | None = None
    screen_name: str | None = None
    description: str | None = None


class Hashtag(Struct, gc=False):
    text: str


class Entities(Struct, gc=False):
    hashtags: list[Hashtag] | None = None


class Original(Struct, gc=False):
    user: User | None = None


class Deletion(Struct, gc=False):
    pass


class Tweet(Struct, gc=False):
    created_at: str | None = None
    id: Id = None
    id_str: int | None = None
    text: str | None = None
    in_reply_to_user_id: Id = None
    in_reply_to_user_id_str: int | None = None
    user: User | None = None
    retweeted_status: Original | None = None
    entities: Entities | None = None
    lang: str | None = None
    delete: Deletion | None = None


decode = msgspec.json.Decoder(Tweet, strict=False).decode  # which takes "12" for 12


def records_in(lines: bytes, report: PieceReport) -> list[Tweet | None]:
    """A record for each line, or None if the report says why not."""
    records: list[Tweet | None] = []
    texts = io.BytesIO(lines)
    while True:
        try:
            records.extend(map(decode, texts))  # which keeps those before a failure
        except (msgspec.DecodeError, RecursionError):
            text = lines[lines.rfind(b"\n", 0, texts.tell() - 1) + 1 : texts.tell()]
            records.append(_decode_slowly(text, report.lines + len(records) + 1, report))
        else:
            report.records += len(records)
            report.lines += len(records)
            return records


def _decode_slowly(text: bytes, line: int, report: PieceReport) -> Tweet | None:
    """msgspec refuses half a surrogate pair, which is what a cut through an emoji leaves."""
    if not text.strip():
        report.records -= 1
        return None
    try:
        record = json.loads(text.rstrip().decode(errors="surrogatepass"))
        if isinstance(record, dict):
            return decode(_LONE_SURROGATE.sub("\ufffd", json.dumps(record, ensure_ascii=False)))
        report.excuse(NOT_AN_OBJECT, line, "it is JSON of another kind")
    except msgspec.ValidationError as error:
        report.reject("field has the wrong type", line, str(error))
    except UnicodeDecodeError:
        report.excuse(NOT_AN_OBJECT, line, "it is not UTF-8 text; see --encoding")
    except json.JSONDecodeError as error:
        report.excuse(NOT_AN_OBJECT, line, f"{error.msg}: column {error.pos + 1}")
    except RecursionError:
        report.excuse(NOT_AN_OBJECT, line, "it is nested too deeply")
    except ValueError as error:
        report.excuse(NOT_AN_OBJECT, line, str(error))
    return None


def read_times(column: pa.Array) -> Converted:
    """Parsing by a pattern is slow, so that is done once for each day, and the clock is added."""
    written = column.cast(pa.binary())
    midnights = pc.binary_replace_slice(written, *_CLOCK, b"00:00:00")
    with suppress(pa.ArrowInvalid):
        clocks = pc.binary_join_element_wise(_DAY_ONE, pc.binary_slice(written, *_CLOCK), _SPACE)
        since_midnight = clocks.cast(pa.string()).cast(pa.timestamp("us")).cast(pa.int64())
        if not (days := convert_distinct(midnights, _TWITTER.read, pa.int64())).faults:
            return Converted(pc.add(days.values, since_midnight), {})
    return convert_distinct(written, _read_time, pa.int64())


def _read_time(text: str) -> int:
    for reader in (_TWITTER, TimeReader()):
        with suppress(BadValueError):
            return reader.read(text)
    raise BadValueError("created_at is neither Twitter's kind of date nor an ISO one")
