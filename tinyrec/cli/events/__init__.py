"""`tinyrec events`."""

import click

from tinyrec.cli.events.follow import follow
from tinyrec.cli.events.keeping import configure, export, forget
from tinyrec.cli.events.load import load
from tinyrec.cli.events.looking import report, status
from tinyrec.cli.events.work import work


@click.group(commands=[configure, export, follow, forget, load, report, status, work])
def events() -> None:
    """Take in views, clicks and orders, and see whether recommendations sell."""
