"""`tinyrec experiments`."""

import click

from tinyrec.cli.experiments.analyze import analyze
from tinyrec.cli.experiments.looking import list_experiments, show
from tinyrec.cli.experiments.running import start, stop


@click.group(commands=[analyze, list_experiments, show, start, stop])
def experiments() -> None:
    """Run A/B tests on a slot. Their results stay valid however often you look."""
