"""`tinyrec experiments analyze`."""

import click

from tinyrec.cli import reading
from tinyrec.cli.experiments.options import TypedSplit, min_lift_option, split_option
from tinyrec.cli.experiments.printing import result_lines
from tinyrec.cli.output import ProgressDisplay, note, print_json
from tinyrec.cli.values import TEXT, json_option


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@reading.columns_option("readers.outcomes", "variant, metric, per or user")
@click.option("--control", type=TEXT, metavar="VALUE", help="Unless one is named control.")
@split_option
@min_lift_option
@reading.encoding_option
@reading.max_bad_option
@json_option
def analyze(
    paths: tuple[str, ...],
    columns: dict[str, str] | None,
    control: str | None,
    split: TypedSplit | None,
    min_lift: float,
    encoding: str | None,
    max_bad: float,
    as_json: bool,
) -> None:
    """Judge an experiment from a table with a row for each person.

    The metric is a number, or true or false, and more is better. With a column mapped to `per`,
    it is the ratio of the two columns' sums, such as clicks per list shown.
    """
    from analytics.experiments.results import results_of
    from analytics.experiments.tables import find_inputs, read_table
    from analytics.experiments.verdicts import verdict_on
    from tinyrec.cli.findings import finding_sections, in_sections

    inputs = find_inputs(paths, columns or {}, encoding, note)
    with ProgressDisplay() as progress:
        table = read_table(inputs, max_bad, progress)
    note(in_sections([], finding_sections(table.report.bad, table.report.doubts)))
    names = table.names(control)
    analysis = table.analysis(names, split.by_name(names) if split else {}, min_lift)
    verdict = verdict_on(analysis, _in_words(columns or {}))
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
