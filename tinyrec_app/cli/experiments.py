"""`tinyrec experiments`."""

import re
import textwrap
from datetime import UTC, datetime
from typing import Any, NamedTuple

import click
import msgspec

from tinyrec.experiments.analysis import verdict_on
from tinyrec.experiments.metrics import METRICS, OF_CLICKS, OF_SALES
from tinyrec.experiments.outcome_tables import ROLES as OUTCOME_ROLES
from tinyrec.experiments.outcome_tables import read_table
from tinyrec.experiments.results import LiveResults, Measure, Results, results_of
from tinyrec.experiments.stored_plans import fresh_results
from tinyrec.rules.experiments import Design, Experiment
from tinyrec.rules.needed_strategies import start_if_built, stop_if_built
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec_app.built_strategies import stored_strategies
from tinyrec_app.cli import file_options, values
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.findings import finding_sections, in_sections
from tinyrec_app.cli.output import note, print_json, printable, table
from tinyrec_app.cli.rules import edit
from tinyrec_app.cli.slots import option_cell
from tinyrec_app.cli.values import TEXT, Parsed, json_option, store_option

_MEASURE = ["mean", "lift", "95% interval", "p, one look"]
_KEY = "The intervals hold however often you look. A p-value holds for one planned look only."
_WIDTH = 100


class TypedVariant(NamedTuple):
    name: str
    options: dict[str, object]


class TypedSplit(NamedTuple):
    """Weights, in the order of the variants unless they have names."""

    weights: list[int]
    names: list[str]

    def by_name(self, in_order: list[str]) -> dict[str, int]:
        if len(self.weights) != len(names := self.names or in_order):
            message = f"give a weight for each of {', '.join(in_order)}"
            raise click.BadParameter(message, param_hint="'--split'")
        return dict(zip(names, self.weights, strict=True))


def _variant(text: str) -> TypedVariant:
    name, _, rest = values.utf8(text).partition(":")
    options: dict[str, Any] = {}
    # A comma in quotes or brackets is part of a filter.
    for pair in re.findall(r"""(?:'[^']*'|"[^"]*"|\((?:'[^']*'|[^)'])*\)|[^,])+""", rest):
        option, equals, value = (part.strip() for part in pair.partition("="))
        if option in ("boost", "cap"):
            options[option] = [*options.get(option, ()), *filter(None, [value])]
        else:
            options[option.replace("-", "_")] = value if equals else True
    return TypedVariant(name.strip(), options)


def _split(text: str) -> TypedSplit:
    parts = [re.fullmatch(r"(?:(.*?\S) *= *)?([1-9]\d{0,8})%?", one) for one in values.words(text)]
    found = [part for part in parts if part]
    names = [part[1] for part in found if part[1]]
    if len(found) < len(parts) or (names and len(set(names)) < len(parts)):
        raise ValueError(f"{text!r} is not whole weights above 0, such as 90,10 or a=90,b=10")
    return TypedSplit([int(part[2]) for part in found], names)


def _lift(text: str) -> float:
    if (lift := values.share(text)) < 0.001:
        raise ValueError(f"{text!r} is too small to find: give 0.1% or more")
    return lift


VARIANT = Parsed("NAME[:OPTION=VALUE,...]", _variant)

split_option = click.option(
    "--split",
    type=Parsed("WEIGHT,...", _split),
    help="Each variant's planned share of people: 90,10 with the control first, or a=90,b=10. "
    "Without it, they are even.",
)
min_lift_option = click.option(
    "--min-lift",
    type=Parsed("SHARE", _lift),
    default="5%",
    show_default=True,
    help="The smallest lift worth finding. It sets how many people are needed.",
)


def variants_table(experiment: Experiment) -> str:
    """With the options in which they differ."""
    each = [variant.options for variant in experiment.variants]
    tested = each[0].differences(each)
    whole = sum(variant.weight for variant in experiment.variants)
    rows = [
        [one.name, f"{one.weight / whole:.1%}"]
        + [str(option_cell(one.options.by_name[name])) for name in tested]
        for one in experiment.variants
    ]
    alike = "" if tested else "\nThe variants are alike, so this is an A/A test."
    return table(["variant", "planned", *tested], rows) + alike


def result_lines(results: Results) -> list[str]:
    rows: list[list[str | int]] = [[v.name, v.users, *_cells(v)] for v in results.variants]
    return [
        table(["variant", "people", *_MEASURE], rows, names=1),
        f"{_KEY}\nSample ratio, p: {_p(results.sample_ratio_p)}",
        textwrap.fill(printable(results.verdict), _WIDTH),
    ]


def live_lines(results: LiveResults) -> list[str]:
    state = f"stopped at {results.stopped_at:%F %R} UTC" if results.stopped_at else "is running"
    rows = [
        [metric.words if one is results.variants[0] else "", one.name, *_cells(one.metrics[name])]
        for name, metric in METRICS.items()
        if name != results.metric
        for one in results.variants
    ]
    return [
        table(["also measured", "variant", *_MEASURE], rows, names=2),
        f"The main metric: {METRICS[results.metric].words}. The experiment {state}.",
        *result_lines(results),
        *(f"Note: {note}" for note in results.notes),
    ]


def _cells(measure: Measure) -> list[str]:
    mean = measure.mean
    return [
        "-" if mean is None else f"{mean:,.2f}" if abs(mean) >= 10 else f"{mean:#.4g}",
        "-" if measure.lift is None else f"{measure.lift:+,.1%}",
        "{:+,.1%} to {:+,.1%}".format(*measure.interval) if measure.interval else "-",
        _p(measure.p_value),
    ]


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.0001" if value < 0.0001 else f"{value:.2g}"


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
    now, check = datetime.now(UTC), stored_strategies(store_url, database_url)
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
    now, check = datetime.now(UTC), stored_strategies(store_url, database_url)
    experiment, rulebook = edit(
        database_url, lambda book: stop_if_built(book, name, promote, now, check)
    )
    if as_json:
        print_json(experiment)
    else:
        outcome = f"now has the tested options of {promote}" if promote else "keeps its options"
        click.echo(f"{name} is stopped. The slot {experiment.slot} {outcome}.")
    if promote and rulebook.slots[experiment.slot].off:
        until = f"until `tinyrec slots set {experiment.slot} --on`"
        note(f"So it is off, {until}. It lists nothing, and leaves a grid in your own order.")
    if promote:
        with open_database(database_url) as database:
            results = fresh_results(database, experiment)
        if results.winner != promote:
            note(f"Warning: {promote} did not win. {results.verdict}")


@click.command("list")
@database_option
@json_option
def list_experiments(database_url: str, as_json: bool) -> None:
    """Show the experiments, the newest first."""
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
    with open_database(database_url) as database:
        experiment = read_rulebook(database).experiment(name)
        note("Summing up its people ...")
        results = fresh_results(database, experiment)
    if as_json:
        print_json(results)
    else:
        click.echo("\n\n".join([variants_table(experiment), *live_lines(results)]))


def _row(one: Experiment) -> list[str]:
    names = ", ".join(variant.name for variant in one.variants)
    started, stopped = (f"{at:%F %R}" if at else "-" for at in (one.started_at, one.stopped_at))
    return [one.name, one.slot, names, one.metric, started, stopped, one.promoted or "-"]


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@file_options.columns_option(OUTCOME_ROLES, "variant, metric, per or user")
@click.option("--control", type=TEXT, metavar="VALUE", help="Unless one is named control.")
@split_option
@min_lift_option
@file_options.where_option
@file_options.encoding_option
@file_options.decimal_mark_option
@file_options.max_bad_option
@json_option
def analyze(
    control: str | None, split: TypedSplit | None, min_lift: float, as_json: bool, **given: Any
) -> None:
    """Judge an experiment from a table with a row for each person.

    The metric is a number, or true or false, and more is better. With a column mapped to `per`,
    it is the ratio of the two columns' sums, such as clicks per list shown.
    """
    with file_options.given_files(**given) as files:
        table = read_table(files)
    note(in_sections([], finding_sections(table.report.bad, table.report.doubts)))
    names = table.names(control)
    analysis = table.analysis(names, split.by_name(names) if split else {}, min_lift)
    verdict = verdict_on(analysis, _in_words(files.options.columns))
    if bad := table.report.bad_records:
        doubt = f"Bad rows that were left out, and could change this: {bad:,}."
        verdict = verdict._replace(words=f"{verdict.words} {doubt}")
    results = results_of(analysis, verdict)
    if as_json:
        print_json(results)
    else:
        click.echo("\n\n".join(result_lines(results)))


def _in_words(columns: dict[str, str]) -> str:
    metric, per = columns.get("metric", ""), columns.get("per", "")
    if not metric or metric.isdecimal() or per.isdecimal():
        return "the metric"
    return f"{metric} per {per}" if per else metric


@click.group(commands=[analyze, list_experiments, show, start, stop])
def experiments() -> None:
    """Run A/B tests on a slot. Their results stay valid however often you look."""
