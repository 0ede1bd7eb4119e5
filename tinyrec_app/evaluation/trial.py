"""A whole evaluation: build from each fold's training, ask about its test, and score."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.rows import CLICKS, FORMAT
from mapreduce.clicks.job import ClickJob
from mixer.gather import Outcome, Recall
from mixer.parameters import parse_request
from mixer.pipeline import Mixer
from mixer.source import Query
from protos.columns_pb2 import ColumnBatch
from protos.constants import MAX_BATCH
from protos.recall_pb2 import ItemQuery, StrategyQuery, UserQuery
from recall_item.service import RECALL_ITEM
from recall_user.service import RECALL_USER
from recall_user.strategies import recall_strategy
from tinyrec.ids import Item
from tinyrec.readers.errors import InputError
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND
from tinyrec.serving.batcher import Batcher
from tinyrec.serving.cache import Cache
from tinyrec.serving.recall_service import RecallLists, RecallService
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.store import Store
from tinyrec_app.evaluation.folds import Fold, by_user, clicks_in, without_robots, write_log
from tinyrec_app.evaluation.questions import Parameters, Question, count_questions, questions_in
from tinyrec_app.evaluation.results import Evaluation, FoldSize
from tinyrec_app.evaluation.scores import Sheet

_CACHE_BYTES = 256 << 20
_TIMEOUT_SECONDS = 3600
"""A slow machine must not cost a strategy its list."""

_ASKED_AT_ONCE = 128
_FEW_USERS = 30


class _OwnRecall:
    def __init__(
        self, name: str, service: RecallService[Any], live: LiveGeneration, reads: StoreReads
    ) -> None:
        self.name = name
        self._lists = RecallLists(service, live, Cache(name, _CACHE_BYTES // 8), reads)
        self._batcher = Batcher[Query, Outcome](self._call, MAX_BATCH, _TIMEOUT_SECONDS)

    def ask(self, query: Query, deadline: float) -> asyncio.Future[Outcome]:
        return self._batcher.ask(query, deadline)

    async def _call(self, queries: list[Query], _: float) -> Sequence[Outcome]:
        batch, failure = await self._lists.answer(queries, _TIMEOUT_SECONDS)
        if failure:
            raise StoreError(str(failure))
        return ColumnBatch.FromString(batch.SerializeToString()).results


async def _listed(mixer: Mixer, parameters: Parameters) -> list[Item]:
    arguments: dict[str, list[bytes]] = {}
    for name, value in parameters:
        arguments.setdefault(name, []).append(value.encode())
    reply = await mixer.recommend(parse_request(arguments), time.monotonic())
    return [Item(item.shopid, item.itemid) for item in reply.items]


@contextmanager
def replaying(store: Store) -> Iterator[Callable[[Parameters], Awaitable[list[Item]]]]:
    """The servers in one process, with no socket between. Enter it inside the running loop."""
    live = LiveGeneration(store, CLICKS, FORMAT).refresh()
    with closing(StoreReads("evaluation")) as reads:
        recalls: dict[type[Query], Recall] = {
            ItemQuery: _OwnRecall("recall_item", RECALL_ITEM, live, reads),
            UserQuery: _OwnRecall("recall_user", RECALL_USER, live, reads),
            StrategyQuery: _OwnRecall("strategy", recall_strategy(_CACHE_BYTES), live, reads),
        }
        yield partial(_listed, Mixer(recalls, _TIMEOUT_SECONDS))


@dataclass(frozen=True, kw_only=True)
class Trial:
    job: ClickJob
    build: Callable[[ClickJob, Path], tuple[Store, list[str]]]
    """Builds from a file, into a store of its own. Also gives the build's warnings."""
    folder: Path
    progress: Progress
    strategies: tuple[str, ...]
    k: int
    fill: bool = False
    most_users: int | None = None
    lists: IO[bytes] | None = None
    """Gets a JSON line for every list."""

    def run(self, folds: Iterable[Fold], hints: list[str]) -> Evaluation:
        sheets = [Sheet(strategy, self.k) for strategy in self.strategies]
        sizes: list[FoldSize] = []
        popularity: dict[Item, int] = {}
        for number, fold in enumerate(folds):
            human = without_robots(fold.test, self.job)
            if robotic := len(fold.test) - len(human):
                hints.append(f"{robotic:,} test events are robots', and were left out.")
            test = by_user(human.filter(pc.invert(human["is_refund"])), self.most_users)
            sizes.append(size := _size_of(fold, test))
            if size.predictions:
                path = self.folder / "train.parquet"
                store, warnings = self.build(write_log(fold.train, self.job, path), path)
                hints += warnings
                popularity = _clicks_by_item(without_robots(fold.train, self.job))
                self.progress.begin(f"Predicting fold {number + 1}", size.predictions)
                asyncio.run(self._ask(store, number, test, sheets, popularity))
        if not (users := sheets[0].users):
            raise InputError("no user has two clicks in the test, so there is nothing to predict")
        if users < _FEW_USERS:
            hints.append(
                f"With under {_FEW_USERS} users in the test, the intervals are too narrow."
            )
        return Evaluation(
            k=self.k,
            fill=self.fill,
            event_weights=self.job.log.event_weights,
            users=users,
            folds=sizes,
            strategies={s.strategy: s.scores(len(sizes), popularity, sheets[0]) for s in sheets},
            hints=list(dict.fromkeys(hints)),
        )

    async def _ask(
        self,
        store: Store,
        fold: int,
        test: pa.Table,
        sheets: list[Sheet],
        popularity: dict[Item, int],
    ) -> None:
        questions = questions_in(test)
        with replaying(store) as recommend:
            while some := list(islice(questions, _ASKED_AT_ONCE)):
                for sheet in sheets:
                    requests = [self._request(question, sheet.strategy) for question in some]
                    lists = await asyncio.gather(*map(recommend, requests))
                    for question, request, listed in zip(some, requests, lists, strict=True):
                        sheet.add(fold, question, listed, popularity)
                        if self.lists:
                            self.lists.write(_line(fold, sheet.strategy, question, request, listed))
                self.progress.advance(len(some))

    def _request(self, question: Question, strategy: str) -> Parameters:
        own = question.parameters(strategy, with_events=bool(self.job.log.event_weights))
        return [*own, ("limit", str(self.k)), *([("fill", "true")] if self.fill else [])]


def _size_of(fold: Fold, test: pa.Table) -> FoldSize:
    start = datetime.fromtimestamp(pc.min(fold.test["time"]).as_py() / SECOND, UTC)
    return FoldSize(len(clicks_in(fold.train)), len(clicks_in(test)), start, count_questions(test))


def _clicks_by_item(events: pa.Table) -> dict[Item, int]:
    counted = (
        clicks_in(events).group_by(["shop", "item"]).aggregate([([], "count_all")]).to_pydict()
    )
    return dict(zip(map(Item, counted["shop"], counted["item"]), counted["count_all"], strict=True))


def _line(
    fold: int, strategy: str, question: Question, request: Parameters, listed: list[Item]
) -> bytes:
    record = {
        "fold": fold + 1,
        "strategy": strategy,
        "userid": question.user,
        "query": urlencode(request),
        "next": question.answer._asdict(),
        "items": [item._asdict() for item in listed],
    }
    return msgspec.json.encode(record) + b"\n"
