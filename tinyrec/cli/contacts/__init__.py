"""`tinyrec contacts`."""

import click

from tinyrec.cli.contacts.build import build
from tinyrec.cli.contacts.generate import generate
from tinyrec.cli.generations import generations_of, rollback_of
from tinyrec.datasets import CONTACT_DATA


@click.group(commands=[build, generate, generations_of(CONTACT_DATA), rollback_of(CONTACT_DATA)])
def contacts() -> None:
    """Build contact recommendations from tweets, for `serve` to give at /q2."""
