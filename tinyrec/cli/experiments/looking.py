"""`tinyrec experiments list` and `tinyrec experiments show`."""

from typing import TYPE_CHECKING

import click

from tinyrec.cli.experiments.printing import live_lines, variants_table
from tinyrec.cli.output import note, print_json, table
from tinyrec.cli.state import database_option, open_database
from tinyrec.cli.values import TEXT, json_option

if TYPE_CHECKING:
    from mixer.rules.experiments import Experiment


@click.command("list")
@database_option
@json_option
def list_experiments(database_url: str, as_json: bool) -> None:
    """Show the experiments, the newest first."""
    from mixer.rules.stored import read_rulebook

    with open_database(database_url) as database:
        found = list(reversed(read_rulebook(database).experiments.values()))
    if as_json:
        print_json({"experiments": found})
    elif found:
        header = ["name", "slot", "variants", "metric", "started (UTC)", "stopped", "promoted"]
        click.echo(table(header, list(map(_row, found))))
    else:
        note("No experiments. `tinyrec experiments start` makes one.")


@click.command()
@click.argument("name", type=TEXT)
@database_option
@json_option
def show(name: str, database_url: str, as_json: bool) -> None:
    """Print the results, as `GET /api/v1/experiments/NAME` gives them. No server need run."""
    from mixer.rules.stored import read_rulebook
    from tinyrec.experimenting import fresh_results

    with open_database(database_url) as database:
        experiment = read_rulebook(database).experiment(name)
        note("Summing up its people ...")
        results = fresh_results(database, experiment)
    if as_json:
        print_json(results)
    else:
        click.echo("\n\n".join([variants_table(experiment), *live_lines(results)]))


def _row(one: "Experiment") -> list[str]:
    names = ", ".join(variant.name for variant in one.variants)
    started, stopped = (f"{at:%F %R}" if at else "-" for at in (one.started_at, one.stopped_at))
    return [one.name, one.slot, names, one.metric, started, stopped, one.promoted or "-"]
