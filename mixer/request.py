"""A recommendation request, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from protos.limits import MAX_DEGREE, MAX_ID_BYTES
from ranking.lists import LIST_LENGTH
from serving.errors import Code, ServiceError

Arguments = Mapping[str, Sequence[bytes]]


@dataclass(frozen=True, slots=True)
class Request:
    """An id that was not given is empty."""

    itemid: str
    shopid: str
    userid: str
    min_degree: int
    limit: int

    @classmethod
    def parse(cls, arguments: Arguments) -> "Request":
        request = cls(
            _id(arguments, "itemid"),
            _id(arguments, "shopid"),
            _id(arguments, "userid"),
            _number(arguments, "min_degree", default=1, least=0, most=MAX_DEGREE),
            _number(arguments, "limit", default=LIST_LENGTH, least=1, most=LIST_LENGTH),
        )
        if not (request.itemid or request.userid):
            raise _invalid("give itemid, userid or both")
        return request


def _value(arguments: Arguments, name: str) -> bytes:
    values = arguments.get(name) or [b""]
    if len(values) > 1:
        raise _invalid(f"{name} is given more than once")
    return values[0]


def _id(arguments: Arguments, name: str) -> str:
    value = _value(arguments, name)
    if len(value) > MAX_ID_BYTES:
        raise _invalid(f"{name} is longer than {MAX_ID_BYTES} bytes")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise _invalid(f"{name} is not UTF-8 text") from None


def _number(arguments: Arguments, name: str, default: int, least: int, most: int) -> int:
    """A number above `most` asks for nothing that `most` does not give, so it is no error."""
    value = _value(arguments, name)
    if not value:
        return default
    if not value.isdigit() or len(value) > 30 or int(value) < least:
        raise _invalid(f"{name} must be a whole number, {least} or more")
    return min(int(value), most)


def _invalid(message: str) -> ServiceError:
    return ServiceError(Code.INVALID_ARGUMENT, message)
