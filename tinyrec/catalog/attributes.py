"""A shop's own attributes: which kind each is, and the text in which a value is stored."""

import re
from collections.abc import Iterable

from tinyrec.catalog.schema import AttributeKind
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.quantities import NumberReader

_FLAGS = {"true": "true", "yes": "true", "false": "false", "no": "false"}
_AS_FLAG = _FLAGS | {"1": "true", "0": "false"}


class KindGuess:
    """The narrowest kind that fits every value so far."""

    def __init__(self) -> None:
        self._possible: list[AttributeKind] = ["number", "flag"]
        self._has_values = False

    @property
    def kind(self) -> AttributeKind:
        return self._possible[0] if self._possible and self._has_values else "text"

    def see(self, texts: Iterable[str | None], numbers: NumberReader) -> None:
        for text in filter(None, set(texts)) if self._possible else ():
            self._has_values = True
            self._possible = [kind for kind in self._possible if _fits(text, kind, numbers)]


def stored(text: str, kind: AttributeKind, numbers: NumberReader) -> str:
    """It is empty for no value. Raise BadValueError for one of another kind."""
    if not text or kind == "text":
        return text
    if kind == "number":
        return f"{numbers.amount(text.removesuffix('%')).normalize():f}"
    if text.lower() not in _AS_FLAG:
        raise BadValueError("is neither true nor false")
    return _AS_FLAG[text.lower()]


def value_of(text: str, kind: AttributeKind) -> str | float | bool | None:
    """None, if it was stored when the attribute was of another kind, and does not fit this one."""
    if kind == "text":
        return text
    if kind == "flag":
        return {"true": True, "false": False}.get(text)
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text, re.ASCII) else None


def _fits(text: str, kind: AttributeKind, numbers: NumberReader) -> bool:
    if kind == "flag":
        return text.lower() in _FLAGS
    try:
        stored(text, kind, numbers)
    except BadValueError:
        return False
    return not re.match(r"0\d", text) and not re.search("[A-Za-z]", text)  # as codes have
