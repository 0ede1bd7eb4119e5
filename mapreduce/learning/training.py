"""Train a ranker for each goal, and keep it only if it beats the best single source.

Recent best sellers are scored on the same requests, to show what the learning is worth.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapreduce.clicks.tally import RankerCheck
from mapreduce.learning.best_sellers import BestSellers
from mapreduce.learning.held_out import Request
from tinyrec.ranking.model import Goal
from tinyrec.ranking.pools import FetchLinks, Pool, pool_of
from tinyrec.ranking.ranker import Choices, Ranker, fit
from tinyrec.ranking.signals import SIGNALS, ItemFacts, signals_of
from tinyrec.ranking.sorting import Floats, Ints, Mask

_SOURCES = {
    "the sum of all links": {"links": 1.0, "own:is_own": 1.0, "item:lately": 0.1},
    "what follows the last item": {"last:after": 1.0},
    "what the same people chose": {"recent:people": 1.0},
    "what is near the last items": {"recent:any": 1.0},
    "similar texts": {"recent:text": 1.0},
    "the cosine of orders": {"last:orders": 1.0},
    "EASE on orders": {"all:completes": 1.0},
    "what is popular lately": {"item:lately": 1.0},
    "their own purchases, fading": {"own:faded_season": 1.0},
}
SOURCES = {name: Ranker.summing({"item:lately": 0.001} | own) for name, own in _SOURCES.items()}
_DIRECTS = np.array([source.direct for source in SOURCES.values()])
_RIVALS = dict.fromkeys(Goal, tuple(SOURCES)) | {
    Goal.CART: ("the cosine of orders", "EASE on orders"),
    Goal.WITH_CART: ("the cosine of orders", "EASE on orders", "the sum of all links"),
    Goal.NEXT_ORDER: ("their own purchases, fading", "EASE on orders", "what is popular lately"),
}
"""The sources that could serve each goal. The first serves if there is too little to learn."""

_BEST_SELLERS = "best sellers"
_OF_CARTS = Goal.CART, Goal.WITH_CART
_ONE_CHECKED_IN = 6
_FEWEST_CHOICES, _FEWEST_CHECKS = 500, 30
_WIDTH, _CHOSEN, _CHOICES_OF_A_REQUEST = 64, 4, 3
_CART_CHOICES = 1.5
_DISCOUNTS = 1 / np.log2(np.arange(2, 12))


def untrained(goal: Goal) -> tuple[Ranker, RankerCheck]:
    return SOURCES[source := _RIVALS[goal][0]], RankerCheck(goal, kept=source)


class _Replay(NamedTuple):
    """A request, as one goal sees it. The arrays are of the candidates that its list may have."""

    goal: Goal
    request: Request
    pool: Pool
    candidates: Ints
    signals: Floats
    is_answer: Mask
    answers: int
    """How many there are, whether or not they are candidates."""

    @property
    def left_out(self) -> Ints:
        """The items that no list for this request may have."""
        own = self.pool.own
        if self.goal in _OF_CARTS:
            return own.item.compress(own.step[own.latest] == 0)  # the cart is the latest step
        return own.item[:0] if self.goal.lists_what_is_had else own.item[own.is_had]


@dataclass(frozen=True)
class Trainer:
    """`items`, `best_sellers` and `fetch` know nothing of the requests' answers."""

    items: ItemFacts
    best_sellers: BestSellers
    fetch: FetchLinks
    advance: Callable[[int], None]

    def train(
        self, goals: Sequence[Goal], requests: list[Request]
    ) -> dict[Goal, tuple[Ranker, RankerCheck]]:
        """The check is on people whom the ranker has not learned from."""
        collected = {goal: _Collected(goal, len(requests)) for goal in goals}
        for replay in self._replayed(goals, requests, are_checked=False):
            collected[replay.goal].add(replay.signals, replay.is_answer, replay.answers)
        examples = {goal: len(one.sizes) for goal, one in collected.items()}
        learned = {
            goal: fit(collected.pop(goal).choices())
            for goal in goals
            if examples[goal] >= _FEWEST_CHOICES
        }
        del collected

        gains: dict[Goal, list[Floats]] = {goal: [] for goal in goals}
        for replay in self._replayed(goals, requests, are_checked=True):
            if ranker := learned.get(replay.goal):
                gains[replay.goal].append(self._gains(replay, ranker))
        return {
            goal: _better(goal, learned[goal], examples[goal], gains[goal])
            if len(gains[goal]) >= _FEWEST_CHECKS
            else untrained(goal)
            for goal in goals
        }

    def _gains(self, replay: _Replay, ranker: Ranker) -> Floats:
        """The NDCG@10 of each source, of the ranker, and of best sellers."""
        left_out, ten = set(replay.left_out.tolist()), len(_DISCOUNTS)
        may_list = np.array([item not in left_out for item in replay.candidates.tolist()], bool)
        scores = np.vstack([_DIRECTS @ replay.signals, ranker.scores(replay.signals)])[:, may_list]
        hits = replay.is_answer[may_list][np.argsort(-scores, kind="stable")[:, :ten]]

        # These come from all items. The ranker's candidates would be a help that they do not have.
        sellers = self.best_sellers.on(replay.request.day)[: ten + len(left_out)].tolist()
        answers = set(replay.request.answers.tolist())
        sold = [item in answers for item in sellers if item not in left_out][:ten]

        gains = np.append(hits @ _DISCOUNTS[: hits.shape[1]], _DISCOUNTS[: len(sold)] @ sold)
        # Any one of the rest of an order may be the item that is missing from its cart.
        best = replay.answers if replay.goal in _OF_CARTS else _DISCOUNTS[: replay.answers].sum()
        return gains / best

    def _replayed(
        self, goals: Sequence[Goal], requests: list[Request], are_checked: bool
    ) -> Iterator[_Replay]:
        is_answer = np.zeros(len(self.items.pull), bool)
        with_had = any(goal.lists_what_is_had for goal in goals)
        for request in requests:
            if (request.user % _ONE_CHECKED_IN == 0) != are_checked:
                continue
            pool = pool_of(request.past, self.fetch, self.items.pull, self.items.popular, with_had)
            is_answer[request.answers] = True
            found, had = is_answer[pool.item], is_answer[pool.own.item[pool.own.is_had]].sum()
            is_answer[request.answers] = False
            self.advance(1)
            if not (are_checked or found.any()):
                continue
            signals = signals_of(pool, request.past, self.items)
            for goal in goals:
                answers = len(request.answers) - had * (goal is Goal.NEW_ITEM)
                if answers and (request.is_order or goal is not Goal.NEXT_ORDER):
                    allowed = goal.allowed(pool)
                    own = pool.item[allowed], signals[:, allowed], found[allowed]
                    yield _Replay(goal, request, pool, *own, answers)


def _better(
    goal: Goal, ranker: Ranker, examples: int, gains: list[Floats]
) -> tuple[Ranker, RankerCheck]:
    names = *SOURCES, RankerCheck.MODEL, _BEST_SELLERS
    score, hit_rate = (
        dict(zip(names, np.mean(figures, 0).round(4).tolist(), strict=True))
        for figures in (gains, np.greater(gains, 0))
    )
    source = max(_RIVALS[goal], key=score.__getitem__)
    kept = RankerCheck.MODEL if score[RankerCheck.MODEL] > score[source] else source
    check = RankerCheck(
        goal,
        kept,
        examples,
        requests=len(gains),
        model_score=score[RankerCheck.MODEL],
        best_source=source,
        source_score=score[source],
        best_sellers_score=score[_BEST_SELLERS],
        hit_rate=hit_rate[kept],
        best_sellers_hit_rate=hit_rate[_BEST_SELLERS],
    )
    return SOURCES.get(kept, ranker), check


class _Collected:
    """A goal's choices. Each is a few answers, among a random few of the other candidates."""

    def __init__(self, goal: Goal, most: int) -> None:
        self.sizes: list[int] = []
        self._chosen: list[int] = []
        self._goal, self._rng = goal, np.random.default_rng(0)
        # Only the pages that are written take memory.
        self._signals = np.zeros((2 * most, _WIDTH, len(SIGNALS)), np.float16)

    def add(self, signals: Floats, is_answer: Mask, answers: int) -> None:
        right, wrong = np.flatnonzero(is_answer), np.flatnonzero(~is_answer)
        if not (len(right) and len(wrong)):
            return
        count = min(_CHOICES_OF_A_REQUEST, 1 + len(right) // _CHOSEN)
        if self._goal in _OF_CARTS:  # a large order must not count for more than a small one
            count = int(self._rng.random() < _CART_CHOICES * len(right) / answers)
        for _ in range(min(count, len(self._signals) - len(self.sizes))):
            chosen = self._rng.permutation(right)[:_CHOSEN]
            some = np.append(chosen, self._rng.permutation(wrong))[:_WIDTH]
            self._signals[len(self.sizes), : len(some)] = signals[:, some].T
            self.sizes.append(len(some))
            self._chosen.append(len(chosen))

    def choices(self) -> Choices:
        signals = self._signals[: len(self.sizes)]
        return Choices(signals, np.array(self.sizes), np.array(self._chosen))
