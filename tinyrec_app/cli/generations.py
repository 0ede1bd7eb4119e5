"""The commands `generations` and `rollback`, which each data set has."""

import click

from tinyrec.storage.stores.errors import NotBuiltError, command
from tinyrec.storage.stores.lifecycle import make_live_again
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.output import note, print_json, table
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import json_option, store_option
from tinyrec_app.datasets import CLICK_DATA, Dataset


def generations_of(dataset: Dataset) -> click.Command:
    @click.command()
    @store_option
    @json_option
    def generations(store_url: str, as_json: bool) -> None:
        """List the stored builds, newest first.

        Three are kept. --json adds each one's settings and whole summary.
        """
        catalog = open_store(store_url).catalog(dataset.name)
        if as_json:
            print_json(catalog.listed)
        elif catalog.generations:
            rows = [
                [
                    "live" if g is catalog.live else "",
                    g.id,
                    *(g.summary[name] for name in dataset.figures),
                ]
                for g in catalog.generations
            ]
            click.echo(
                table(["", "generation", *(n.replace("_", " ") for n in dataset.figures)], rows)
            )
        else:
            note(f"No generations yet. `{command(dataset.name, 'build')}` makes one.")

    return generations


def rollback_of(dataset: Dataset) -> click.Command:
    @click.command()
    @store_option
    @option("--to", metavar="GENERATION", help="Go to this one instead, even a later one.")
    @json_option
    def rollback(store_url: str, to: str | None, as_json: bool) -> None:
        """Make the build before the live one live again.

        It is read whole first, and refused if it is damaged. Running servers follow within seconds.
        """
        store = open_store(store_url)
        if (catalog := store.catalog(dataset.name)).live is None:
            raise NotBuiltError(dataset.name)
        live_id = make_live_again(store, catalog.rollback_target(to), dataset.format)
        if as_json:
            print_json({"live": live_id})
        else:
            click.echo(f"Generation {live_id} is live.")

    return rollback


generations, rollback = generations_of(CLICK_DATA), rollback_of(CLICK_DATA)
