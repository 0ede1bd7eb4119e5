"""The options of a request, all of which are off unless asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from protos.constants import MAX_ID_BYTES
from tinyrec.ids import Item
from tinyrec.ranking.lists import BESTSELLERS, DEGREE, PERIODS, SERVED_STRATEGIES, VISIT_CLICKS
from tinyrec.serving.arguments import Arguments, checked_text, flag_argument, invalid, text_argument

_NAMES = frozenset(
    ["strategy", "recent", "recent_event", "exclude", "fill", "explain", "details", "period"]
)


@dataclass(frozen=True, slots=True)
class Options:
    strategy: str = DEGREE
    recent: tuple[tuple[Item, str], ...] = ()
    """Oldest first, each with its event, which is empty for a click."""
    exclude: frozenset[Item] = frozenset()
    fill: bool = False
    explain: bool = False
    details: bool = False
    period: str = PERIODS[0]

    @classmethod
    def parse(cls, arguments: Arguments) -> "Options":
        if _NAMES.isdisjoint(arguments):
            return NO_OPTIONS
        strategy = _choice(arguments, "strategy", SERVED_STRATEGIES)
        return cls(
            strategy,
            _recent(arguments),
            frozenset(Item.parse(item, "exclude") for item in arguments.get("exclude", ()) if item),
            flag_argument(arguments, "fill"),
            flag_argument(arguments, "explain"),
            flag_argument(arguments, "details"),
            _choice(arguments, "period", PERIODS) if strategy == BESTSELLERS else PERIODS[0],
        )


NO_OPTIONS = Options()


def _choice(arguments: Arguments, name: str, choices: Sequence[str]) -> str:
    """The first is the default."""
    if (value := text_argument(arguments, name, MAX_ID_BYTES) or choices[0]) not in choices:
        raise invalid(f"{name} must be one of {', '.join(choices)}")
    return value


def _recent(arguments: Arguments) -> tuple[tuple[Item, str], ...]:
    items, events = arguments.get("recent", ()), arguments.get("recent_event", ())
    if not any(events):
        events = [b""] * len(items)
    if len(events) != len(items):
        raise invalid("give one recent_event for each recent, or none at all")
    given = [(item, event) for item, event in zip(items, events, strict=True) if item]
    return tuple(
        (Item.parse(item, "recent"), checked_text(event, "recent_event", MAX_ID_BYTES))
        for item, event in given[-VISIT_CLICKS:]
    )
