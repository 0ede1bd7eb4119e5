"""The options of every command that reads a user's records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from tinyrec.readers import event_names
from tinyrec.readers.errors import DEFAULT_MAX_BAD, DEFAULT_MIN_SHARE
from tinyrec.readers.exports import AUTO, FORMATS
from tinyrec.readers.filter_language import parse_filter
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.layouts import ReadOptions
from tinyrec.readers.quantities import DECIMAL_MARKS
from tinyrec.readers.roles import ColumnRole
from tinyrec_app.cli import values
from tinyrec_app.cli.output import ProgressDisplay, note
from tinyrec_app.cli.settings import Command, all_of, option
from tinyrec_app.cli.values import Parsed

PATHS_HELP = """A PATH is a file, a folder or a glob of CSV, TSV, JSON, XML, Parquet or .xlsx, which
may be in a .zip, .gz, .bz2 or .zst."""


def _filter(text: str) -> str:
    parse_filter(text)
    return text


time_format_option = option(
    "--time-format",
    type=Parsed("FORMAT", values.time_format),
    help="For dates that have two readings, as '%d/%m/%Y %H:%M'.",
)
decimal_mark_option = option(
    "--decimal-mark",
    type=click.Choice(list(DECIMAL_MARKS)),
    help="For numbers that have two readings: with point, 6,795 is 6795.",
)
encoding_option = option(
    "--encoding", type=Parsed("NAME", values.encoding), help="For text that is not UTF-8."
)
where_option = option(
    "--where",
    type=Parsed("FILTER", _filter),
    help="Read only the rows that pass this, such as \"status = 'paid' AND quantity > 0\".",
)
format_option = option(
    "--format",
    type=click.Choice(FORMATS),
    default=AUTO,
    help="Whose export the files are. auto goes by their columns, and plain is nobody's.",
)
reading_options = all_of(format_option, where_option, encoding_option)
max_bad_option = option(
    "--max-bad",
    type=Parsed("SHARE", values.share),
    default=f"{DEFAULT_MAX_BAD:.0%}",
    help="Fail if more of the records than this are bad.",
)
min_share_option = option(
    "--min-share",
    type=Parsed("SHARE", values.share),
    default=f"{DEFAULT_MIN_SHARE:.0%}",
    help="Fail if the new data is under this share of what it replaces. 0 lets anything through.",
)
new_shops_option = option(
    "--new-shops", is_flag=True, help="Accept shops that neither the build nor the sales have."
)


def events_option(kind: str, usual: Sequence[str], meaning: str) -> Callable[[Command], Command]:
    """The command gets `KIND_events`."""
    return option(
        f"--{kind}",
        f"{kind}_events",
        type=Parsed("VALUE,...", values.words),
        default=",".join(usual) or None,
        help=f"The events that are {meaning}",
    )


cart_option = partial(events_option, "cart", event_names.CARTS)
purchase_option = partial(events_option, "purchase", event_names.PURCHASES)


def columns_option(
    roles: Sequence[ColumnRole], described: str = "", flag: str = "--columns"
) -> Callable[[Command], Command]:
    names = [role.name for role in roles]
    return option(
        flag,
        type=Parsed("ROLE=NAME,...", lambda text: values.columns(text, names)),
        help=columns_help(described or f"{', '.join(names[:-1])} or {names[-1]}"),
    )


def columns_help(roles: str) -> str:
    return (
        f"Map {roles} to a column's name, its position from 1, a path such as a.b, two columns as "
        "A+B, or none. Usual names need no mapping."
    )


def take_read_options(given: dict[str, Any]) -> dict[str, Any]:
    """Take out of a command's options those for `ReadOptions`, less any that were not given."""
    taken = {name: given.pop(name, None) for name in ReadOptions.__struct_fields__}
    return {name: value for name, value in taken.items() if value is not None}


@contextmanager
def given_files(paths: Sequence[str], max_bad: float, **given: Any) -> Iterator[GivenFiles]:
    """What those options say, with progress and notes on standard error."""
    with ProgressDisplay() as progress:
        yield GivenFiles(paths, ReadOptions(**take_read_options(given)), max_bad, progress, note)
