"""Everything a driver needs to run the click job."""

from msgspec import Struct

from mapreduce.clicks.rules import Rules
from readers.clicks import LogFormat


class ClickJob(Struct, frozen=True):
    log: LogFormat
    rules: Rules
    max_bad: float
    """The share of bad records above which the job fails."""
