"""`tinyrec rules`."""

import click

from tinyrec.cli.rules.hiding import hide, unhide
from tinyrec.cli.rules.listing import list_rules
from tinyrec.cli.rules.shaping import cap, category, drop_clicked, pin, unpin


@click.group(commands=[cap, category, drop_clicked, hide, list_rules, pin, unhide, unpin])
def rules() -> None:
    """Overrule the recommendations. Running servers follow within seconds, with no rebuild.

    A rule holds for every strategy and for fill: everywhere, or with --slot in that slot alone.
    """
