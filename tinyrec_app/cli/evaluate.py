"""`tinyrec evaluate`."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import click
from click.core import ParameterSource

from mapreduce.spill import spill_folder
from mixer.sources import STRATEGIES
from tinyrec.ranking.lists import LIST_LENGTH, POPULAR, TRENDING
from tinyrec.readers.sales import ROLES as SALE_ROLES
from tinyrec.storage.database.urls import is_absent, parse_url
from tinyrec_app.build_inputs import informed
from tinyrec_app.cli import values
from tinyrec_app.cli.click_options import (
    days_option,
    input_options,
    job_options,
    take_inputs,
    take_job,
)
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.runner_options import memory_option
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed, json_option
from tinyrec_app.evaluation.inputs import EvaluationInputs, builder, stored_catalog
from tinyrec_app.evaluation.page import report_page
from tinyrec_app.evaluation.questions import TASKS, Task
from tinyrec_app.evaluation.results import METRICS, Evaluation, TaskResult, figure
from tinyrec_app.evaluation.rivals import SCORED
from tinyrec_app.evaluation.rounds import Round, by_time, leaving_one_out
from tinyrec_app.evaluation.trial import Trial

_HELP = """Score the strategies on your own data, and say which to use on each page.

It reads what `tinyrec build` would, with the same settings, and splits that by time. Or give
--train and --test. Builds go to a temporary folder, so your store is left alone. The lists are
those that `tinyrec serve` would give.

\b
Examples:
  tinyrec evaluate clicks.csv --html report.html
  tinyrec evaluate --orders orders.csv --task cart --k 10
  tinyrec evaluate reviews.csv --leave-one-out --k 10
  tinyrec evaluate --train train.tsv --test test.tsv --strategy degree,session --json
"""


def _tasks(text: str) -> list[Task]:
    if unknown := [name for name in values.words(text) if name not in TASKS]:
        raise ValueError(f"{unknown[0]!r} is not a task: {', '.join(TASKS)}")
    return [TASKS[name] for name in values.words(text)]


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
@input_options
@option("--train", multiple=True, metavar="PATH", help="The log to build from. Repeatable.")
@option("--test", multiple=True, metavar="PATH", help="The log to predict. Repeatable.")
@option(
    "--split",
    type=Parsed("SHARE", values.share),
    default="80%",
    help="The share of the clicks, and of the purchases, that is only trained on.",
)
@option(
    "--folds",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Test the rest in this many slices, each with a build of all that came before it.",
)
@option(
    "--leave-one-out",
    is_flag=True,
    help="Test each person's last click or order, in place of a split by time.",
)
@option(
    "--task",
    "named_tasks",
    type=Parsed("NAME,...", _tasks),
    multiple=True,
    show_default="all that the data allows",
    help=f"What to predict: {', '.join(TASKS)}.",
)
@option(
    "--strategy",
    "named",
    type=Parsed("NAME,...", partial(values.strategies, known=SCORED)),
    multiple=True,
    show_default="all that the data allows",
    help="Which to score. The others are compared with the first.",
)
@option("--k", type=click.IntRange(1, LIST_LENGTH), default=20, help="The length of a list.")
@option("--fill", is_flag=True, help="Ask with fill=true.")
@option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Test only this many users in each task and fold.",
)
@option("--html", type=_output(".html", ".htm"), help="Also write a report with charts, as *.html.")
@option(
    "--lists",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write every request and its list to a new file, as JSON Lines.",
)
@database_option
@job_options(*SALE_ROLES)
@days_option
@memory_option
@json_option
def evaluate(
    paths: tuple[str, ...],
    orders: tuple[str, ...],
    order_columns: dict[str, str] | None,
    stored: bool,
    train: tuple[str, ...],
    test: tuple[str, ...],
    split: float,
    folds: int,
    leave_one_out: bool,
    named_tasks: tuple[list[Task], ...],
    named: tuple[tuple[str, ...], ...],
    k: int,
    fill: bool,
    sample: int | None,
    html: Path | None,
    lists: Path | None,
    database_url: str,
    days: int | None,
    memory: int,
    as_json: bool,
    **options: Any,
) -> None:
    database = parse_url(database_url)
    _check_inputs(bool(paths or orders or stored), train, test, split, is_absent(database))

    strategies = tuple(dict.fromkeys(name for names in named for name in names))
    built = tuple(name for one in strategies or SCORED for name in STRATEGIES[one].built_with)
    # With trending, the build finds the fees, whichever strategies are scored.
    job = take_job(options, (*built, TRENDING, *[POPULAR] * fill), memory, days)
    given = take_inputs(job, paths or train, orders, order_columns, stored, database)
    job, tasks = informed(job, database, None, note), list(dict.fromkeys(chain(*named_tasks)))
    with ExitStack() as stack:
        progress = stack.enter_context(ProgressDisplay())
        lists_file = stack.enter_context(_new_lists_file(lists)) if lists else None
        folder = stack.enter_context(spill_folder(Path(tempfile.gettempdir())))
        inputs, every = EvaluationInputs(job, progress, note), tasks or list(TASKS.values())
        rounds: Iterable[Round]
        if train:
            rounds = [(inputs.given(train, test), every)]
        elif leave_one_out:
            rounds = leaving_one_out(inputs.whole(given, folder), tasks)
        else:
            rounds = by_time(inputs.whole(given, folder), every, split, folds)
        evaluation = Trial(
            job=job,
            build=builder(folder, memory, database, progress),
            catalog=stored_catalog(database),
            folder=folder,
            progress=progress,
            strategies=strategies,
            k=k,
            fill=fill,
            most_users=sample,
            lists=lists_file,
        ).run(rounds, tasks, inputs.hints)
    if as_json:
        print_json(evaluation)
    else:
        click.echo(_render(evaluation))
    for hint in evaluation.hints:
        note(f"Warning: {hint}")
    if html:
        html.write_text(
            report_page(
                evaluation,
                paths
                + orders
                + train
                + test
                + ("the database",) * bool(given.stored and not train),
            ),
            "utf-8",
            "replace",
        )
        note(f"Wrote {html}.")


def _check_inputs(
    has_input: bool, train: tuple[str, ...], test: tuple[str, ...], split: float, is_new: bool
) -> None:
    """`is_new` says that there is no database."""
    if has_input and (train or test):
        raise click.UsageError(
            "give PATH and --orders, or --train and --test. "
            "For several files, repeat the option or quote a glob"
        )
    if is_new and not (has_input or train or test):
        raise click.UsageError("there is no database, so give a PATH or --orders")
    if bool(train) != bool(test):
        raise click.UsageError("give a PATH or --orders to split, or both --train and --test")
    source = click.get_current_context().get_parameter_source
    is_by_time = ParameterSource.COMMANDLINE in (source("split"), source("folds"))
    is_by_person = source("leave_one_out") is ParameterSource.COMMANDLINE
    if train and (is_by_time or is_by_person):
        raise click.UsageError(
            "--split, --folds and --leave-one-out cut a PATH, not --train and --test"
        )
    if is_by_time and is_by_person:
        raise click.UsageError("--leave-one-out takes no --split or --folds")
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
    results = evaluation.tasks.values()
    advice = "\n".join(result.advice.sentence for result in results)
    ending = f"{evaluation.settings} Brackets are 95% confidence intervals."
    return "\n\n".join([advice, *map(_task_table, results), ending])


def _task_table(result: TaskResult) -> str:
    header = ["", *(metric.label for metric in METRICS.values())]
    rows = []
    for name, scores in result.scored.items():
        main, *others = (figure(scores, metric) for metric in METRICS)
        verdict = scores.gain.verdict if scores.gain else ""
        rows.append([name, " ".join(main), *(value for value, _ in others), verdict])
    scores_table = table([*header, f"Against {next(iter(result.strategies))}"], rows)
    return "\n".join([f"Predicting {result.title}", *result.overview, scores_table])
