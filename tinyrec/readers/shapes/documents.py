"""Files that are not JSON Lines, and whose records become JSON: arrays, XML, Snowplow's TSV.

Each is read as a stream, and its records are numbered in place of lines.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Literal
from xml.parsers import expat

import msgspec

from tinyrec.readers import advice
from tinyrec.readers.errors import InputError
from tinyrec.readers.files import DataFile, open_bytes
from tinyrec.readers.text import MAX_LINE_BYTES, Advance, without_marks

DocumentKind = Literal["json", "wrapped json", "xml", "snowplow"]

OPENS_LIST = re.compile(r'\s*\{(?:[^\[\]]*?,)?\s*"[^"]+"\s*:\s*\[\s*(?=[{\]])')
"""An object, up to the start of its first list, if that is a list of objects."""
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff]+|//.*|```\w*)*")
_TOO_LONG = f"is longer than {MAX_LINE_BYTES >> 20} MiB"

_XML_RECORDS = ("item", "entry", "product", "offer")
_XML_LISTS = ("channel", "feed", "items", "products", "offers")
_XML_BYTES_AT_ONCE = 64 << 10
_XML_DEEPEST = 100

SNOWPLOW_FIELDS = 131
_SNOWPLOW_COLUMNS = {
    "app_id": 0,
    "platform": 1,
    "collector_tstamp": 3,
    "event": 5,
    "event_id": 6,
    "user_id": 12,
    "domain_userid": 15,
    "se_category": 53,
    "se_action": 54,
    "se_label": 55,
    "se_property": 56,
    "ti_orderid": 67,
    "ti_sku": 68,
    "ti_price": 71,
    "ti_quantity": 72,
    "domain_sessionid": 123,
    "derived_tstamp": 124,
    "event_name": 126,
}
_SNOWPLOW_CONTEXTS, _SNOWPLOW_EVENT = 52, 58


def read_records(file: DataFile, kind: DocumentKind, advance: Advance) -> Iterator[bytes]:
    """A JSON record stays as it was written, since stored events are known by those bytes."""
    with open_bytes(file.path, file.member) as (stream, position):
        if kind == "xml":
            records = _xml_records(file, stream)
        elif kind == "snowplow":
            records = _snowplow_records(stream)
        else:
            records = _json_records(file, stream, is_wrapped=kind == "wrapped json")
        done = 0
        for number, record in enumerate(records):
            yield record
            if not number % 1024:
                advance(position() - done)
                done = position()


@contextmanager
def _as_text(file: DataFile, stream: IO[bytes]) -> Iterator[IO[str]]:
    encoding = file.recode_from or "utf-8"
    try:
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{file.name}: is not {encoding} text; {advice.GIVE_ITS_ENCODING()}"
        ) from None


def _json_records(file: DataFile, stream: IO[bytes], is_wrapped: bool) -> Iterator[bytes]:
    """The elements of arrays, and objects that follow one another, however they are indented."""
    decode, count = json.JSONDecoder().raw_decode, 0
    with _as_text(file, stream) as text:
        ahead = text.read(2 * MAX_LINE_BYTES).lstrip("\ufeff")
        opening = OPENS_LIST.match(ahead) if is_wrapped else None
        at, is_in_list, has_more = opening.end() if opening else 0, is_wrapped, True
        while True:
            if has_more and len(ahead) - at < MAX_LINE_BYTES:
                has_more = bool(more := text.read(MAX_LINE_BYTES))
                ahead, at = ahead[at:] + more, 0
            elif (gap := _BETWEEN_RECORDS.match(ahead, at)) and gap.end() > at:
                at = gap.end()
            elif at == len(ahead):
                break
            elif ahead[at] == "[]"[is_in_list]:
                at, is_in_list = at + 1, not is_in_list
                if is_wrapped:
                    return _check_end(file, ahead[at:])
            else:
                count, start = count + 1, at
                try:
                    value, at = decode(ahead, at)
                except (ValueError, RecursionError) as error:
                    raise _unreadable(file, count, error, ahead, has_more) from None
                if at - start > MAX_LINE_BYTES:
                    raise InputError(f"{file.name}: record {count:,} {_TOO_LONG}")
                record = ahead[start:at].encode()
                yield b'{"item":%b}' % record if isinstance(value, str | int) else record
    if is_in_list:
        raise InputError(f"{file.name}: the JSON array is cut short, after record {count:,}")


def _unreadable(file: DataFile, count: int, error: Exception, ahead: str, more: bool) -> InputError:
    """No later record can be found after it, so the whole file is refused."""
    if isinstance(error, RecursionError):
        cause = "is nested too deeply"
    elif not isinstance(error, json.JSONDecodeError):
        cause = f"is not valid JSON: {error}"
    elif error.pos + 5 >= len(ahead.rstrip()) or error.msg.startswith("Unterminated"):
        cause = _TOO_LONG if more else "is cut short"
    else:
        cause = f"is not valid JSON: {error.msg} at {ahead[error.pos :][:20]!r}"
    return InputError(f"{file.name}: record {count:,} {cause}")


def _check_end(file: DataFile, rest: str) -> None:
    for depth in range(3):  # the list may lie in an object within the object
        with suppress(ValueError, RecursionError):
            json.loads('{"":' * depth + '{"":0' + rest)
            return
    raise InputError(f"{file.name}: is cut short or has more records after its first list")


class _XmlFeed:
    """Gathers the attributes and children of each item. `g:title` outranks `title`."""

    def __init__(self, file: DataFile) -> None:
        self.finished: list[bytes] = []
        self.is_feed = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.EntityDeclHandler = self._refuse_entity
        self._file = file
        self._depth = self._record_depth = 0
        self._fields: dict[str, str] = {}
        self._texts: list[str] = []
        self.parser.CharacterDataHandler = self._texts.append

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self._file.name}:{self.parser.CurrentLineNumber}: {cause}")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if not self._record_depth:
            self._texts.clear()
            self.is_feed |= name.lower() in _XML_LISTS
            if name.rpartition(":")[2].lower() in _XML_RECORDS:
                self._record_depth, self._fields, self.is_feed = self._depth, attributes, True
        elif self._depth == self._record_depth + 1:
            is_own_page = attributes.get("rel", "alternate") == "alternate"  # as Atom has links
            self._texts[:] = [attributes.get("href", "") if is_own_page else ""]
        if self._depth > _XML_DEEPEST:
            raise self.fault(f"XML may nest {_XML_DEEPEST} levels deep")

    def _end(self, name: str) -> None:
        if self._depth == self._record_depth:
            plain = {key: text for key, text in self._fields.items() if ":" not in key}
            named = {key[2:]: text for key, text in self._fields.items() if key.startswith("g:")}
            others = {key.rpartition(":")[2]: text for key, text in self._fields.items()}
            self.finished.append(msgspec.json.encode(others | plain | named))
            self._record_depth = 0
        elif self._record_depth and self._depth == self._record_depth + 1:
            self._fields[name] = self._fields.get(name) or "".join(self._texts).strip()
        self._depth -= 1

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self.fault(f"declares the XML entity {name!r}, and entities are never expanded")


def _xml_records(file: DataFile, stream: IO[bytes]) -> Iterator[bytes]:
    feed, unfinished = _XmlFeed(file), 0
    names = ", ".join(f"<{name}>" for name in _XML_RECORDS)
    with _as_text(file, stream) as text:
        # Without --encoding, the document says what its own is.
        source: IO[Any] = text if file.recode_from else stream
        chunk = source.read(_XML_BYTES_AT_ONCE).lstrip()
        try:
            while chunk:
                feed.parser.Parse(chunk)
                unfinished = 0 if feed.finished else unfinished + len(chunk)
                if unfinished > MAX_LINE_BYTES:
                    raise feed.fault(f"none of {names} ends within {MAX_LINE_BYTES >> 20} MiB")
                yield from feed.finished
                feed.finished.clear()
                chunk = source.read(_XML_BYTES_AT_ONCE)
            feed.parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            if isinstance(error, UnicodeError):
                raise
            cause = "is not well formed" if chunk else "is cut short"
            raise feed.fault(f"the XML {cause} ({error})") from None
    if not feed.is_feed:
        raise InputError(f"{file.name}: is XML, and has none of {names}")
    yield from feed.finished


def _snowplow_records(stream: IO[bytes]) -> Iterator[bytes]:
    """Under the keys that Snowplow's own libraries give. A broken line stays as it is."""
    while line := without_marks(stream.readline(MAX_LINE_BYTES)):
        if line.strip() and not line.startswith(b"app_id\t"):
            try:
                yield msgspec.json.encode(_snowplow_event(line.decode().rstrip("\r\n").split("\t")))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                yield line


def _snowplow_event(fields: list[str]) -> dict[str, Any]:
    event: dict[str, Any] = {name: fields[at] or None for name, at in _SNOWPLOW_COLUMNS.items()}
    if described := fields[_SNOWPLOW_EVENT]:
        own = msgspec.json.decode(described)["data"]
        event[_snowplow_key("unstruct_event", own["schema"])] = own["data"]
    for context in msgspec.json.decode(fields[_SNOWPLOW_CONTEXTS] or '{"data":[]}')["data"]:
        event.setdefault(_snowplow_key("contexts", context["schema"]), []).append(context["data"])
    return event


def _snowplow_key(prefix: str, schema: str) -> str:
    vendor, name, _, version = schema.removeprefix("iglu:").split("/")
    return f"{prefix}_{vendor}_{name}_{version.partition('-')[0]}".replace(".", "_").lower()
