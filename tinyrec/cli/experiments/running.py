"""`tinyrec experiments start` and `tinyrec experiments stop`."""

from datetime import UTC, datetime
from functools import partial

import click

from analytics.experiments.metrics import OF_CLICKS, OF_SALES
from tinyrec.built_strategies import why_not_built
from tinyrec.cli.experiments.options import (
    VARIANT,
    TypedSplit,
    TypedVariant,
    min_lift_option,
    split_option,
)
from tinyrec.cli.experiments.printing import variants_table
from tinyrec.cli.output import note, print_json
from tinyrec.cli.rules.changing import edit
from tinyrec.cli.state import database_option, open_database
from tinyrec.cli.values import TEXT, json_option, store_option


@click.command()
@click.argument("name", type=TEXT)
@click.option("--slot", type=TEXT, required=True, help="The slot whose people are split.")
@click.option(
    "--variant",
    "variants",
    type=VARIANT,
    multiple=True,
    required=True,
    help="Once for each, the control first. It has the slot's options, but for those given.",
)
@split_option
@click.option(
    "--metric",
    type=click.Choice([*OF_SALES, *OF_CLICKS]),
    default="all_orders",
    show_default=True,
    help="What decides.",
)
@min_lift_option
@store_option
@database_option
@json_option
def start(
    name: str,
    slot: str,
    variants: tuple[TypedVariant, ...],
    split: TypedSplit | None,
    metric: str,
    min_lift: float,
    store_url: str,
    database_url: str,
    as_json: bool,
) -> None:
    """Split a slot's people between variants. Nothing of this can be changed later.

    \b
    tinyrec experiments start try-session --slot also-viewed \\
      --variant control --variant session:strategy=session,limit=8 --variant holdout:off
    """
    import msgspec

    from mixer.rules.experiments import Design
    from mixer.rules.needed_strategies import start_if_built

    names = [variant.name for variant in variants]
    weights = split.by_name(names) if split else dict.fromkeys(names, 1)
    if weights.keys() != set(names):
        raise click.BadParameter(f"name each of {', '.join(names)}", param_hint="'--split'")
    each = [variant._asdict() | {"weight": weights[variant.name]} for variant in variants]
    asked = {"name": name, "slot": slot, "variants": each, "metric": metric, "min_lift": min_lift}
    try:
        design = msgspec.convert(asked, Design)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None
    now, check = datetime.now(UTC), partial(why_not_built, store_url, database_url)
    experiment, _ = edit(database_url, lambda book: start_if_built(book, design, now, check))
    if as_json:
        print_json(experiment)
    else:
        click.echo(variants_table(experiment))
        note(f"\nIt runs on {slot}. `tinyrec experiments show {name}` gives the results.")


@click.command()
@click.argument("name", type=TEXT)
@click.option(
    "--promote", type=TEXT, metavar="VARIANT", help="Give the slot the options that were tested."
)
@store_option
@database_option
@json_option
def stop(name: str, promote: str | None, store_url: str, database_url: str, as_json: bool) -> None:
    """End an experiment for good. Its results stay, and --promote also works later."""
    from mixer.rules.needed_strategies import stop_if_built
    from tinyrec.experimenting import fresh_results

    now, check = datetime.now(UTC), partial(why_not_built, store_url, database_url)
    experiment, rulebook = edit(
        database_url, lambda book: stop_if_built(book, name, promote, now, check)
    )
    if as_json:
        print_json(experiment)
    else:
        outcome = f"now has the tested options of {promote}" if promote else "keeps its options"
        click.echo(f"{name} is stopped. The slot {experiment.slot} {outcome}.")
    if promote and rulebook.slots[experiment.slot].off:
        note(f"So it shows nothing, until `tinyrec slots set {experiment.slot} --on`.")
    if promote:
        with open_database(database_url) as database:
            results = fresh_results(database, experiment)
        if results.winner != promote:
            note(f"Warning: {promote} did not win. {results.verdict}")
