"""A request's parameters. Each one both checks its value and describes itself in OpenAPI.

A parameter that is empty counts as missing.
"""

import difflib
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import TypeVar

import msgspec

from protos.constants import MAX_ID_BYTES
from tinyrec.serving.errors import Code, ServiceError

Arguments = Mapping[str, Sequence[bytes]]
MAX_VALUES = 1000
"""In a URL, or in one array of a body that stands for a URL's parameters."""
_Body = TypeVar("_Body")


class Parameter:
    """A name in a route's query, or in braces in its path."""

    def __init__(self, name: str, description: str, **schema: object) -> None:
        self.name = name
        self.description = description
        self.schema = schema
        self.is_required = False

    def _value(self, arguments: Arguments) -> bytes:
        values = arguments[self.name]
        if len(values) > 1:
            raise invalid(f"{self.name} is given more than once")
        return values[0]


class Text(Parameter):
    def __init__(
        self, name: str, description: str, max_bytes: int = MAX_ID_BYTES, is_required: bool = False
    ) -> None:
        super().__init__(name, description, type="string", maxLength=max_bytes)
        self.is_required = is_required
        self._max_bytes = max_bytes

    def of(self, arguments: Arguments) -> str:
        if self.name in arguments and (value := self._value(arguments)):
            return checked_text(value, self.name, self._max_bytes)
        if self.is_required:
            raise invalid(f"{self.name} is missing")
        return ""


class Choice(Parameter):
    """One of a few words. The first is the default."""

    def __init__(self, name: str, description: str, choices: Sequence[str]) -> None:
        super().__init__(name, description, type="string", enum=list(choices), default=choices[0])
        self._choices = choices

    def of(self, arguments: Arguments, default: str = "") -> str:
        if self.name not in arguments or not (text := self.text_in(arguments)):
            return default or self._choices[0]
        if text not in self._choices:
            raise invalid(f"{self.name} must be one of {', '.join(self._choices)}")
        return text

    def text_in(self, arguments: Arguments) -> str:
        """What was given, whether it is a choice or not."""
        if self.name not in arguments:
            return ""
        return checked_text(self._value(arguments), self.name, MAX_ID_BYTES)


class Number(Parameter):
    """A whole number. One above `most` counts as `most`, unless it `refuses_more`."""

    def __init__(
        self,
        name: str,
        description: str,
        default: int,
        least: int,
        most: int,
        refuses_more: bool = False,
    ) -> None:
        bound = {"maximum": most} if refuses_more else {}
        super().__init__(name, description, type="integer", minimum=least, **bound, default=default)
        self._default, self._least, self._most = default, least, most
        self._refuses_more = refuses_more

    def of(self, arguments: Arguments, default: int | None = None) -> int:
        if self.name not in arguments or not (value := self._value(arguments)):
            return self._default if default is None else default
        if not value.isdigit() or len(value) > 30 or (number := int(value)) < self._least:
            raise invalid(f"{self.name} must be a whole number, {self._least} or more")
        if self._refuses_more and number > self._most:
            raise invalid(f"{self.name} may be at most {self._most}")
        return min(number, self._most)


class Flag(Parameter):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, description, type="boolean", default=False)

    def of(self, arguments: Arguments, default: bool = False) -> bool:
        if self.name not in arguments or not (value := self._value(arguments).lower()):
            return default
        if value not in (b"true", b"1", b"false", b"0"):
            raise invalid(f"{self.name} must be true or false")
        return value in (b"true", b"1")


class Repeated(Parameter):
    """A parameter that may be given many times. The route checks each value."""

    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, description, type="array", items={"type": "string"})

    def of(self, arguments: Arguments) -> Sequence[bytes]:
        return arguments.get(self.name, ())


def check_names(arguments: Iterable[str], known: Set[str]) -> None:
    """Refuse a parameter that the route would ignore. A name that starts with `_` is free."""
    for name in arguments:
        if name not in known and not name.startswith("_"):
            nearest = difflib.get_close_matches(name[:64].lower(), known, n=1, cutoff=0)
            advice = f"The nearest is {nearest[0]}" if nearest else "Its URL takes none"
            raise invalid(f"{name[:64]!r} is not a parameter of this route. {advice}")


def checked_text(value: bytes, name: str, max_bytes: int) -> str:
    if len(value) > max_bytes:
        raise invalid(f"{name} is longer than {max_bytes} bytes")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise invalid(f"{name} is not UTF-8 text") from None


def json_body(body: bytes, shape: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise invalid(f"the body is not the JSON that this route takes: {error}") from None


def invalid(message: str) -> ServiceError:
    return ServiceError(Code.INVALID_ARGUMENT, message)
