"""The options that say how to read events, from files or from a table."""

from typing import TYPE_CHECKING

from tinyrec.cli import reading, values
from tinyrec.cli.sales.load import id_prefix_option
from tinyrec.cli.settings import all_of, option
from tinyrec.cli.values import Parsed

if TYPE_CHECKING:
    from readers.event_fields import EventReader

Settings = tuple[dict[str, str], ...]


def _columns(text: str) -> dict[str, str]:
    from readers.event_fields import ROLES, role_named

    pairs = (pair.partition("=") for pair in values.words(text))
    spelled = ",".join((role_named(name) or name) + sign + rest for name, sign, rest in pairs)
    return values.columns(spelled, [role.name for role in ROLES])


def _settings(text: str) -> dict[str, str]:
    from readers.event_fields import SETTABLE, BadEventError, EventReader, role_named

    fixed = {}
    for pair in values.words(text):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value or (role := role_named(name)) not in SETTABLE:
            raise ValueError(f"{pair!r} is not FIELD=VALUE; the fields are {', '.join(SETTABLE)}")
        fixed[str(role)] = value
    any_event = {"time": "0", "type": "view", "item": "1", "order": "1", "amount": "1"}
    try:
        EventReader(fixed=fixed).read(any_event, lambda: "1")
    except BadEventError as error:
        raise ValueError(str(error)) from None
    return fixed


event_options = all_of(
    option(
        "--columns",
        type=Parsed("ROLE=NAME,...", _columns),
        help="Map id, time, type, user, visitor, platform, slot, strategy, experiment, variant, "
        "order, items, item, shop, quantity, amount or click to a column's name or its position "
        "from 1. Usual names need no mapping.",
    ),
    option(
        "--set",
        "settings",
        type=Parsed("FIELD=VALUE", _settings),
        multiple=True,
        help="Give every event this type, platform, slot, strategy, experiment, variant or shopid. "
        "Repeatable.",
    ),
    id_prefix_option,
    reading.timezone_option(),
    reading.time_format_option,
    reading.max_bad_option,
)


def event_reader(
    columns: dict[str, str] | None,
    settings: Settings,
    id_prefix: str,
    timezone: str,
    time_format: str | None,
) -> "EventReader":
    from readers.event_fields import EventReader
    from readers.times import TimeReader

    fixed = {role: value for some in settings for role, value in some.items()}
    return EventReader(TimeReader(timezone, time_format), columns or {}, fixed, id_prefix)
