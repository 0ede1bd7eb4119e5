"""The options of every command that reads a user's records."""

from collections.abc import Callable
from importlib import import_module

from tinyrec.readers.min_share import DEFAULT_MIN_SHARE
from tinyrec_app.cli import values
from tinyrec_app.cli.settings import Command, option
from tinyrec_app.cli.values import Parsed

time_format_option = option(
    "--time-format",
    type=Parsed("FORMAT", values.time_format),
    help="For dates that are not ISO, as '%d/%m/%Y %H:%M'.",
)
encoding_option = option(
    "--encoding", type=Parsed("NAME", values.encoding), help="For text that is not UTF-8."
)
max_bad_option = option(
    "--max-bad",
    type=Parsed("SHARE", values.share),
    default="5%",
    help="Fail if more of the records than this are bad.",
)
min_share_option = option(
    "--min-share",
    type=Parsed("SHARE", values.share),
    default=f"{DEFAULT_MIN_SHARE:.0%}",
    help="Fail if the new data is under this share of what it replaces. 0 lets anything through.",
)


def timezone_option(
    effect: str = "The zone of dates that name none.",
) -> Callable[[Command], Command]:
    return option("--timezone", type=Parsed("ZONE", values.timezone), default="UTC", help=effect)


def columns_option(
    reader: str, roles: str, flag: str = "--columns"
) -> Callable[[Command], Command]:
    """`reader` names the module that has the `ROLES`, which is slow to import."""

    def parse(text: str) -> dict[str, str]:
        module, name = reader.split(".")
        known = getattr(import_module(f"tinyrec.readers.{module}"), name)
        return values.columns(text, [role.name for role in known])

    return option(
        flag,
        type=Parsed("ROLE=NAME,...", parse),
        help=f"Map {roles} to a column's name or its position from 1. Usual names need no mapping.",
    )
