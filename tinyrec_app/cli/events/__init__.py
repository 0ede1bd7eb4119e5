"""`tinyrec events`."""

import click

from tinyrec_app.cli.events.intake import follow, load
from tinyrec_app.cli.events.raw_events import configure, export
from tinyrec_app.cli.events.reports import report, status
from tinyrec_app.cli.events.work import work
from tinyrec_app.cli.people import forget


@click.group(commands=[configure, export, follow, forget, load, report, status, work])
def events() -> None:
    """Take in views, clicks and orders, and see whether recommendations sell."""
