"""A whole evaluation: build from each fold's training, ask about its test, and score."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO
from urllib.parse import urlencode

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import CLICKS, SEPARATOR
from mapreduce.clicks.job import ClickJob
from mapreduce.packed_rows import item_ids
from tinyrec.catalog.catalog import Catalog
from tinyrec.ids import Item
from tinyrec.readers.errors import InputError
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND
from tinyrec.storage.stores.store import Store
from tinyrec_app.evaluation import folds, rivals
from tinyrec_app.evaluation.advice import FEW_USERS, advise
from tinyrec_app.evaluation.folds import Fold
from tinyrec_app.evaluation.questions import TASKS, Question, Task, people_in
from tinyrec_app.evaluation.replay import replayer
from tinyrec_app.evaluation.results import Evaluation, FoldSize, TaskResult
from tinyrec_app.evaluation.rivals import BEST_SELLERS, FAVOURITES, Data, Parameters
from tinyrec_app.evaluation.rounds import Round
from tinyrec_app.evaluation.scores import Sheet

_ASKED_AT_ONCE = 128

_Recommend = Callable[[Parameters], Awaitable[list[Item]]]


@dataclass
class _Scoring:
    """One task's sheets, over all folds."""

    task: Task
    repeats: dict[str, bool]
    """Each strategy, and whether it is asked with `repeats=true`."""
    sheets: dict[str, Sheet]
    sizes: list[FoldSize] = field(default_factory=list)
    popularity: dict[Item, int] = field(default_factory=dict)

    def result(self) -> TaskResult:
        first, count = next(iter(self.sheets.values())), len(self.sizes)
        scores = {n: one.scores(count, self.popularity, first) for n, one in self.sheets.items()}
        spelled = {name: name + " with repeats=true" * on for name, on in self.repeats.items()}
        return TaskResult(
            title=self.task.title,
            advice=advise(self.task, self.sheets, scores, spelled),
            users=first.users,
            folds=self.sizes,
            strategies={name: scores[name] for name in self.repeats},
            baselines={name: scores[name] for name in scores if name not in self.repeats},
        )


@dataclass(frozen=True, kw_only=True)
class Trial:
    job: ClickJob
    build: Callable[[ClickJob, Path], tuple[Store, list[str]]]
    """Builds from a file, into a store of its own. Also gives the build's warnings."""
    catalog: Catalog | None
    folder: Path
    progress: Progress
    strategies: tuple[str, ...]
    """With none, each task has all that suit it."""
    k: int
    fill: bool = False
    most_users: int | None = None
    lists: IO[bytes] | None = None
    """Gets a JSON line for every list."""

    def run(self, rounds: Iterable[Round], named: Sequence[Task], hints: list[str]) -> Evaluation:
        """A task that the data does not allow is left out, unless it is one of those named."""
        scorings: dict[str, _Scoring] = {}
        for fold, tasks in (one for one in rounds if one[1]):
            test = folds.without_robots(fold.test, self.job)
            if robotic := len(fold.test) - len(test):
                hints.append(f"{robotic:,} test events are robots', and were left out.")
            if not len(test):
                continue
            events = folds.of_tested_users(fold, test)
            if tasks := [task for task in tasks if _asks_anything(task, events)]:
                path = self.folder / "train.parquet"
                store, warnings = self.build(folds.write_log(fold.train, self.job, path), path)
                hints += warnings
                fees = _fees_in(store)
                own = [scorings.setdefault(one.name, self._scoring(one, fold)) for one in tasks]
                fold = fold._replace(train=_without(fold.train, fees))
                asyncio.run(self._ask(store, fold, _without(events, fees), own))
        scorings = {name: one for name, one in scorings.items() if one.sheets[BEST_SELLERS].users}
        lacking = [task for task in named if task.name not in scorings]
        if lacking:
            raise InputError(_why_unasked(lacking[0]))
        if not scorings:
            raise InputError("nobody in the test did two things, so there is nothing to predict")
        for one in scorings.values():
            silent = (n for n in self.strategies if not one.sheets[n].has_listed)
            hints += (
                f"{name} listed nothing: it needs data that the training lacks." for name in silent
            )
        results = {name: scorings[name].result() for name in TASKS if name in scorings}
        if min(result.users for result in results.values()) < FEW_USERS:
            hints.append(f"With under {FEW_USERS} users in a task, its intervals are too narrow.")
        first = next(iter(results.values()))
        return Evaluation(
            k=self.k,
            fill=self.fill,
            event_weights=self.job.log.event_weights,
            users=first.users,
            folds=first.folds,
            strategies=first.strategies,
            tasks=results,
            hints=list(dict.fromkeys(hints)),
        )

    def _scoring(self, task: Task, fold: Fold) -> _Scoring:
        clicks, purchases = _clicks_and_purchases(fold.train)
        data = Data(clicks > 0, purchases > 0, self.catalog is not None)
        names = self.strategies or [name for name in rivals.SCORED if data.suits(name, task)]
        baselines = [BEST_SELLERS] if task.is_of_new_items else [BEST_SELLERS, FAVOURITES]
        sheets = {name: Sheet(name, self.k) for name in (*names, *baselines)}
        return _Scoring(task, {name: data.repeats(name, task) for name in names}, sheets)

    async def _ask(self, store: Store, fold: Fold, events: pa.Table, own: list[_Scoring]) -> None:
        human = folds.without_robots(fold.train, self.job)
        popularity, best_sellers = _counts_by_item(human), rivals.best_sellers(human)
        start = datetime.fromtimestamp(pc.min(fold.test["time"]).as_py() / SECOND, UTC)
        trained = _clicks_and_purchases(fold.train)
        recommend = replayer(store, self.catalog)
        for scoring in own:
            scoring.popularity, predictions = popularity, 0
            questions = self._questions(scoring.task, events)
            while some := list(islice(questions, _ASKED_AT_ONCE)):
                await self._score(scoring, some, recommend, best_sellers)
                predictions += len(some)
            tested = _clicks_and_purchases(events.filter(events["is_asked"]))
            size = FoldSize(trained[0], tested[0], start, predictions, trained[1], tested[1])
            scoring.sizes.append(size)

    def _questions(self, task: Task, events: pa.Table) -> Iterator[Question]:
        def of_each_user() -> Iterator[Iterator[Question]]:
            for user, own in people_in(events):
                if first := next(questions := task.ask(user, own), None):
                    yield chain([first], questions)
                self.progress.advance(bool(first or not self.most_users))

        users = self.most_users or pc.count_distinct(events["user"]).as_py()
        self.progress.begin(f"Predicting {task.title}", users)
        return chain.from_iterable(islice(of_each_user(), self.most_users))

    async def _score(
        self, scoring: _Scoring, some: list[Question], recommend: _Recommend, best: list[Item]
    ) -> None:
        fold = len(scoring.sizes)
        for name, sheet in scoring.sheets.items():
            if name in scoring.repeats:
                requests = [self._request(one, name, scoring.repeats[name]) for one in some]
                lists = await asyncio.gather(*map(recommend, requests))
                if self.lists:
                    for asked in zip(some, requests, lists, strict=True):
                        self.lists.write(_line(scoring.task, fold, name, *asked))
            else:
                lists = [best if name == BEST_SELLERS else one.favourites for one in some]
            for question, listed in zip(some, lists, strict=True):
                listed = rivals.first_wanted(listed, question, self.k)
                sheet.add(fold, question, listed, scoring.popularity)

    def _request(self, question: Question, strategy: str, repeats: bool) -> Parameters:
        own = rivals.request_for(question, strategy, bool(self.job.log.event_weights))
        flags = [(name, "true") for name, on in [("repeats", repeats), ("fill", self.fill)] if on]
        return [*own, ("limit", str(self.k)), *flags]


def _why_unasked(task: Task) -> str:
    needs = "orders, from --orders or an event column" if task.is_of_orders else "clicks"
    return f"{task.name} needs {needs}, and the test has none that asks for {task.title}"


def _fees_in(store: Store) -> pa.Array:
    """No list is meant to have postage, so it is no answer."""
    live = store.catalog(CLICKS).live
    fees = live.summary["lessons"]["fees"] if live and live.summary["lessons"] else []
    return pa.array(map(SEPARATOR.join, fees), pa.string())


def _without(events: pa.Table, fees: pa.Array) -> pa.Table:
    is_fee = pc.is_in(item_ids(events["shop"], events["item"]), fees)
    return events.filter(pc.invert(pc.and_(is_fee, events["is_purchase"])))


def _asks_anything(task: Task, events: pa.Table) -> bool:
    is_answer = pc.and_(
        events["is_asked"], events["is_purchase" if task.is_of_orders else "is_click"]
    )
    people = people_in(events) if pc.any(is_answer).as_py() else ()
    return any(next(task.ask(user, own), None) for user, own in people)


def _clicks_and_purchases(events: pa.Table) -> tuple[int, int]:
    return pc.sum(events["is_click"]).as_py() or 0, pc.sum(events["is_purchase"]).as_py() or 0


def _counts_by_item(events: pa.Table) -> dict[Item, int]:
    grouped = folds.counted_in(events).group_by(["shop", "item"])
    counted = grouped.aggregate([([], "count_all")]).to_pydict()
    return dict(zip(map(Item, counted["shop"], counted["item"]), counted["count_all"], strict=True))


def _line(
    task: Task, fold: int, strategy: str, question: Question, request: Parameters, items: list[Item]
) -> bytes:
    answers = [item._asdict() for item in sorted(question.answers)]
    record = {
        "task": task.name,
        "fold": fold + 1,
        "strategy": strategy,
        "userid": question.user,
        "query": urlencode(request),
        "next": answers[0],
        "answers": answers,
        "items": [item._asdict() for item in items],
    }
    return msgspec.json.encode(record) + b"\n"
