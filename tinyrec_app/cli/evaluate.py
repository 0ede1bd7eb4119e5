"""`tinyrec evaluate`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import click
from click.core import ParameterSource

from mapreduce.spill import spill_folder
from mixer.sources import STRATEGIES
from tinyrec.ranking.lists import LIST_LENGTH, POPULAR
from tinyrec_app.cli import values
from tinyrec_app.cli.click_options import job_options, take_job
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed, json_option
from tinyrec_app.evaluation.inputs import EvaluationInputs, builder
from tinyrec_app.evaluation.page import report_page
from tinyrec_app.evaluation.results import METRICS, Evaluation, figure, overview, verdicts
from tinyrec_app.evaluation.trial import Trial

_FROM_CLICKS = [
    name
    for name, strategy in STRATEGIES.items()
    if not (strategy.needs_sales or strategy.needs_catalog or strategy.lists_history)
]
_HELP = """Score the strategies on a log, by predicting each next click from those before it.

Give one log as PATH, to be split by time, or give --train and --test. Builds go to a temporary
folder, so your store is left alone. The lists are those that `tinyrec serve` would give.

\b
Examples:
  tinyrec evaluate clicks.csv --html report.html
  tinyrec evaluate logs/ --folds 4 --event-weights cart=3,buy=5
  tinyrec evaluate --train train.tsv --test test.tsv --strategy degree,session --json
"""


def _output(*suffixes: str) -> Parsed:
    def parse(text: str) -> Path:
        # It is overwritten, so a log that slips into this place must not be taken for it.
        if (path := Path(text)).suffix.lower() not in suffixes:
            raise ValueError(f"{text!r} does not end in {suffixes[0]}")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise ValueError(f"{text!r} cannot be written")
        return path

    return Parsed("FILE", parse)


@click.command(help=_HELP)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@option("--train", multiple=True, metavar="PATH", help="The log to build from. Repeatable.")
@option("--test", multiple=True, metavar="PATH", help="The log to predict. Repeatable.")
@option(
    "--split",
    type=Parsed("SHARE", values.share),
    default="80%",
    help="The share of PATH's clicks, from the start, that is only trained on.",
)
@option(
    "--folds",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Test the rest in this many slices, each with a build of all that came before it.",
)
@option(
    "--strategy",
    "named",
    type=Parsed("NAME,...", partial(values.strategies, known=_FROM_CLICKS)),
    multiple=True,
    default=[",".join(_FROM_CLICKS)],
    help="Which to score. The others are compared with the first.",
)
@option("--k", type=click.IntRange(1, LIST_LENGTH), default=20, help="The length of a list.")
@option("--fill", is_flag=True, help="Ask with fill=true.")
@option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Test only this many users in each fold, drawn from those with two clicks or more.",
)
@option("--html", type=_output(".html", ".htm"), help="Also write a report with charts, as *.html.")
@option(
    "--lists",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write every request and its list to a new file, as JSON Lines.",
)
@job_options()
@json_option
def evaluate(
    paths: tuple[str, ...],
    train: tuple[str, ...],
    test: tuple[str, ...],
    split: float,
    folds: int,
    named: tuple[tuple[str, ...], ...],
    k: int,
    fill: bool,
    sample: int | None,
    html: Path | None,
    lists: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    _check_inputs(paths, train, test, split)

    strategies = tuple(dict.fromkeys(name for names in named for name in names))
    built = tuple(name for strategy in strategies for name in STRATEGIES[strategy].built_with)
    job = take_job(options, (*built, POPULAR) if fill else built)
    with ExitStack() as stack:
        progress = stack.enter_context(ProgressDisplay())
        lists_file = stack.enter_context(_new_lists_file(lists)) if lists else None
        inputs = EvaluationInputs(job, progress, note)
        cut = inputs.by_time(paths, split, folds) if paths else inputs.given(train, test)
        folder = stack.enter_context(spill_folder(Path(tempfile.gettempdir())))
        evaluation = Trial(
            job=job,
            build=builder(folder, progress),
            folder=folder,
            progress=progress,
            strategies=strategies,
            k=k,
            fill=fill,
            most_users=sample,
            lists=lists_file,
        ).run(cut, inputs.hints)
    if as_json:
        print_json(evaluation)
    else:
        click.echo(_render(evaluation))
    for hint in evaluation.hints:
        note(f"Warning: {hint}")
    if html:
        html.write_text(report_page(evaluation, paths + train + test), "utf-8", "replace")
        note(f"Wrote {html}.")


def _check_inputs(
    paths: tuple[str, ...], train: tuple[str, ...], test: tuple[str, ...], split: float
) -> None:
    if paths and (train or test):
        raise click.UsageError(
            "give PATH, or --train and --test. For several files, repeat the option or quote a glob"
        )
    if not (paths or (train and test)):
        raise click.UsageError("give a PATH to split by time, or both --train and --test")
    source = click.get_current_context().get_parameter_source
    if not paths and ParameterSource.COMMANDLINE in (source("split"), source("folds")):
        raise click.UsageError("--split and --folds cut a PATH, not --train and --test")
    if not 0 < split < 1:
        raise click.UsageError("--split must leave clicks on both sides, as 80% does")


@contextmanager
def _new_lists_file(path: Path) -> Iterator[IO[bytes]]:
    """A failed run removes it, so that the same command can be tried again."""
    if path.exists():
        raise click.UsageError(f"--lists never overwrites, and {path} exists; give a new name")
    with path.open("xb") as file:
        try:
            yield file
        except BaseException:
            path.unlink()
            raise


def _render(evaluation: Evaluation) -> str:
    scored = evaluation.strategies
    rows = [
        [metric.label, *(" ".join(figure(scores, name)) for scores in scored.values())]
        for name, metric in METRICS.items()
    ]
    ending = ["", "Brackets are 95% confidence intervals.", *verdicts(evaluation)]
    return "\n".join([*overview(evaluation), "", table(["", *scored], rows), *ending])
