"""A request's parameters, checked. One that is empty counts as missing."""

import difflib
from collections.abc import Mapping, Sequence, Set
from typing import TypeVar

import msgspec

from tinyrec.serving.errors import Code, ServiceError

Arguments = Mapping[str, Sequence[bytes]]
_Body = TypeVar("_Body")


def check_names(arguments: Arguments, known: Set[str]) -> None:
    """Refuse a parameter that the route would ignore. A name that starts with `_` is free."""
    for name in arguments:
        if name not in known and not name.startswith("_"):
            nearest = difflib.get_close_matches(name[:64].lower(), known, n=1, cutoff=0)
            advice = f"The nearest is {nearest[0]}" if nearest else "It takes none"
            raise invalid(f"{name[:64]!r} is not a parameter of this route. {advice}")


def text_argument(arguments: Arguments, name: str, max_bytes: int) -> str:
    return checked_text(_value(arguments, name), name, max_bytes)


def checked_text(value: bytes, name: str, max_bytes: int) -> str:
    if len(value) > max_bytes:
        raise invalid(f"{name} is longer than {max_bytes} bytes")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise invalid(f"{name} is not UTF-8 text") from None


def number_argument(arguments: Arguments, name: str, default: int, least: int, most: int) -> int:
    """A number above `most` asks for nothing that `most` does not give, so it is no error."""
    value = _value(arguments, name)
    if not value:
        return default
    if not value.isdigit() or len(value) > 30 or int(value) < least:
        raise invalid(f"{name} must be a whole number, {least} or more")
    return min(int(value), most)


def flag_argument(arguments: Arguments, name: str) -> bool:
    value = _value(arguments, name).lower()
    if value not in (b"true", b"1", b"false", b"0", b""):
        raise invalid(f"{name} must be true or false")
    return value in (b"true", b"1")


def json_body(body: bytes, shape: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise invalid(f"the body is not the JSON that this route takes: {error}") from None


def invalid(message: str) -> ServiceError:
    return ServiceError(Code.INVALID_ARGUMENT, message)


def _value(arguments: Arguments, name: str) -> bytes:
    values = arguments.get(name) or [b""]
    if len(values) > 1:
        raise invalid(f"{name} is given more than once")
    return values[0]
