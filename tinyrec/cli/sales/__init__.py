"""`tinyrec sales`."""

import click

from tinyrec.cli.sales.catalog import catalog
from tinyrec.cli.sales.follow import follow
from tinyrec.cli.sales.load import load
from tinyrec.cli.sales.verify import verify


@click.group(commands=[catalog, follow, load, verify])
def sales() -> None:
    """Take in sales and categories, for the best-seller ranks that `serve` gives."""
