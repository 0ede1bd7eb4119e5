"""The options of every command that reads a user's records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from tinyrec.readers.columns import ColumnRole
from tinyrec.readers.errors import DEFAULT_MIN_SHARE
from tinyrec.readers.inputs import GivenFiles
from tinyrec_app.cli import values
from tinyrec_app.cli.output import ProgressDisplay, note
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


def columns_option(
    roles: Sequence[ColumnRole], described: str, flag: str = "--columns"
) -> Callable[[Command], Command]:
    return option(
        flag,
        type=Parsed("ROLE=NAME,...", lambda text: values.columns(text, [r.name for r in roles])),
        help=f"Map {described} to a column's name or its position from 1. "
        "Usual names need no mapping.",
    )


@contextmanager
def given_files(
    paths: Sequence[str], columns: Mapping[str, str] | None, encoding: str | None, max_bad: float
) -> Iterator[GivenFiles]:
    """What those options say, with progress and notes on standard error."""
    with ProgressDisplay() as progress:
        yield GivenFiles(paths, columns or {}, encoding, max_bad, progress, note)
