"""The language of filters, such as `status = 'paid' AND quantity * price > 5`, parsed to a tree."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

MAX_LENGTH = 2000
MAX_DEPTH = 32

_GRAMMAR = r"""
?any: all (_OR all)*
?all: negation (_AND negation)*
?negation: test | _NOT negation -> not
?test: sum
    | sum COMPARISON sum -> comparison
    | sum _IN "(" sum ("," sum)* ")" -> in
    | sum _NOT _IN "(" sum ("," sum)* ")" -> not_in
    | sum _IS _NULL -> null
    | sum _IS _NOT _NULL -> not_null
?sum: product | sum PLUS_OR_MINUS product -> arithmetic
?product: atom | product TIMES_OR_OVER atom -> arithmetic
?atom: NUMBER -> number | TEXT -> text | FLAG -> flag | NAME -> name | QUOTED_NAME -> name
    | "(" any ")"

_OR.2: /or\b/i
_AND.2: /and\b/i
_NOT.2: /not\b/i
_IN.2: /in\b/i
_IS.2: /is\b/i
_NULL.2: /null\b/i
FLAG.2: /(true|false)\b/i
COMPARISON: /<=|>=|<>|!=|==?|<|>/
PLUS_OR_MINUS: /[-+]/
TIMES_OR_OVER: /[*\/]/
NUMBER: /-?[0-9]+(\.[0-9]+)?/
TEXT: /'([^']|'')*'/
NAME: /[^\W\d](\w|\.|\[\])*/
QUOTED_NAME: /"[^"]+"|`[^`]+`/
%ignore /\s+/
"""
_SPELLINGS = {"==": "=", "<>": "!="}
_OF_CONDITIONS = ("any", "all", "not")
_VALUES = ("number", "text", "flag", "name", "arithmetic")


class FilterError(ValueError):
    """The message says what is wrong, and where."""


class Node(NamedTuple):
    kind: str
    """A rule of the grammar."""
    text: str
    """A value, a name or an operator, without quotes."""
    parts: tuple["Node", ...] = ()
    at: int = 0
    """The character, from 1, at which it or its operator begins."""

    @property
    def names(self) -> list[str]:
        own = [self.text] if self.kind == "name" else []
        return list(dict.fromkeys([*own, *(name for part in self.parts for name in part.names)]))


@lru_cache(maxsize=64)
def parse_filter(text: str, example: str = "\"Order Status\" = 'paid'") -> Node:
    from lark import UnexpectedInput  # slow to import, and seldom needed

    if len(text) > MAX_LENGTH:
        raise FilterError(f"a filter may have {MAX_LENGTH:,} characters")
    try:
        return _node(_parser().parse(text), is_condition=True, depth=1)
    except UnexpectedInput as error:
        is_cut = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = text[error.pos_in_stream :]
        place = "ends too soon" if is_cut else f"cannot be read from {rest[:30]!r} on"
        place += "" if is_cut else f", at character {len(text) - len(rest) + 1}"
        raise FilterError(
            f"the filter {place}. It has =, !=, <, <=, >, >=, IN, IS NULL, AND, OR and NOT. Text "
            "goes in single quotes, and a name with spaces in double ones, as in " + example
        ) from None


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="any", parser="lalr")


def _node(tree: Any, is_condition: bool, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise FilterError(f"a filter may nest {MAX_DEPTH} levels deep")
    kind = str(tree.data)
    text = "".join(child for child in tree.children if isinstance(child, str))
    at = next((child.start_pos + 1 for child in tree.children if hasattr(child, "start_pos")), 0)
    if kind in _VALUES and is_condition:
        raise FilterError(f"{text} is not a condition, at character {at}; compare it with a value")
    if kind not in _VALUES and not is_condition:
        raise FilterError("a condition cannot be compared; join conditions with AND or OR")
    subtrees = (child for child in tree.children if not isinstance(child, str))
    parts = tuple(_node(child, kind in _OF_CONDITIONS, depth + 1) for child in subtrees)
    if text.startswith(("'", '"', "`")):
        return Node(kind, text[1:-1].replace(2 * text[0], text[0]), at=at)
    if kind in ("not_in", "not_null"):
        return Node("not", "", (Node(kind.removeprefix("not_"), "", parts),))
    return Node(kind, _SPELLINGS.get(text, text), parts, at)
