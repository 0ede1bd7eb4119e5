"""What a build learns: its links, what it holds out, and which ranker it keeps."""

import math
import random
from collections import Counter
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from hbase_schema.histories import LATEST_ACTIONS
from hbase_schema.learned import LINK, LINK_KINDS
from mapreduce.clicks.latest import join_latest, with_room_for_purchases
from mapreduce.learning import best_sellers, learn, links, matrices, training
from mapreduce.learning.held_out import HeldOut
from mapreduce.learning.sample import Events
from tests.jobs import click_job, run_raw
from tests.logs import awkward_logs
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import themed_shop, write_events, write_themed_items
from tests.mixer.strategies.system import own_server
from tinyrec.ranking import pools, ranker
from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.ranking.model import Goal
from tinyrec.ranking.pools import DAY, PURCHASE, pool_of
from tinyrec.ranking.ranker import Ranker
from tinyrec.ranking.signals import signals_of
from tinyrec_app.cli.inspect import open_live

_ITEMS = 12


def _events(seed, count=300, users=25):
    rng = np.random.default_rng(seed)
    user, time = rng.integers(users, size=count), rng.integers(12, size=count) * DAY // 3
    kind, order = 2 * (time // (DAY // 3) % 2), np.lexsort((time, user))
    return Events(user, rng.integers(_ITEMS, size=count), time // DAY, time, kind).take(order)


def _naive_links(events, texts):
    """Every kind of link, from dense matrices and loops."""
    rows = list(zip(*(column.tolist() for column in events), strict=True))
    daily = list({(u, i, day, kind == 2): None for u, i, day, _, kind in rows})
    votes = {}
    for n, (user, item, day, time, _) in enumerate(rows):
        for distance, (other_user, other, later_day, later, _) in enumerate(rows[n + 1 : n + 9], 1):
            if other_user == user and later > time and other != item:
                vote = user, day, item, other
                votes[vote] = max(votes.get(vote, 0), (distance + 2 * (later_day > day)) ** -1.5)
    after, count = np.zeros((_ITEMS, _ITEMS)), np.bincount([one[1] for one in daily])
    for (_, _, item, other), strength in votes.items():
        after[item, other] += strength / np.sqrt((count[item] + 6) * (count[other] + 6))

    def cosines(chosen, weights, doubt):
        gram = chosen.T @ (chosen * weights[:, None])
        return gram / np.sqrt(np.outer(gram.diagonal() + doubt, gram.diagonal() + doubt))

    def hop(first, second):
        first, second = (m * (1 - np.eye(_ITEMS)) for m in (first, second))
        return first / (first.sum(1, keepdims=True) + 1e-9) @ second

    chosen = np.zeros((events.user.max() + 1, _ITEMS))
    chosen[events.user, events.item] = 1
    people = cosines(chosen, chosen.sum(1).clip(1) ** -0.8, 1.8)
    bought = {(u, day): time for u, _, day, time, kind in rows[::-1] if kind == 2}
    orders = np.array(
        [[(u, i, day, True) in daily for i in range(_ITEMS)] for u, day in bought], float
    )
    ages = max(bought.values()) - np.array([*bought.values()])
    weights = 0.5 ** (ages / DAY / 90) / np.sqrt(orders.sum(1))
    weights /= weights.mean()
    inverse = np.linalg.inv(orders.T @ (orders * weights[:, None]) + 200 * np.eye(_ITEMS))
    ease, text = -inverse / inverse.diagonal(), texts @ texts.T
    kinds = [after, after.T, people, hop(people, people), text, hop(text, people)]
    return np.array(
        [*kinds, cosines(orders, weights, 5), ease * (ease >= 0.001)]
    ), orders.T @ orders


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("at_once", [1 << 18, 20])
def test_links_equal_the_naive_ones(monkeypatch, seed, at_once):
    monkeypatch.setattr(matrices, "_ENTRIES_AT_ONCE", at_once)
    monkeypatch.setattr(links, "_EVENTS_AT_ONCE", at_once)
    events, texts = _events(seed), np.random.default_rng(seed).random((_ITEMS, 6)) ** 4
    texts /= np.linalg.norm(texts, axis=1, keepdims=True)
    expected, together = _naive_links(events, texts)
    found = links.Links(events, links.text_links(csr_array(texts.astype(np.float32))), 100)
    rows = [np.frombuffer(row, LINK) for some in found.rows() for row in some]
    assert len(rows) == _ITEMS
    for item, row in enumerate(rows):
        others = row["number_and_strength"] >> 8
        assert sorted(others) == [other for other in range(_ITEMS) if other != item]
        codes = row["kinds"].copy().view(np.uint8).reshape(-1, len(LINK_KINDS))
        assert codes == pytest.approx(255 * np.sqrt(expected[:, item, others].T), abs=2)
        of_orders = codes[:, LINK_KINDS.index("orders")]
        assert list(of_orders > 0) == list(together[item, others] > 0)
        assert list(of_orders % 2) == list(together[item, others] >= 3)


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_largest_entries_are_those_of_a_plain_sort(seed, most):
    dense = np.random.default_rng(seed).integers(-3, 9, (7, 7)) * 1.0
    found = matrices.largest(csr_array(dense), most, np.arange(7)).toarray()
    np.fill_diagonal(dense, 0)
    assert ((found == dense) | (found == 0)).all()
    assert (np.sort(found)[:, -most:] == np.sort(dense.clip(0))[:, -most:]).all()
    assert np.count_nonzero(found, 1).max() <= most


def test_short_vectors_keep_the_cosines_of_a_matrix_of_low_rank():
    rng = np.random.default_rng(0)
    dense = (rng.random((60, 4)) ** 3 @ rng.random((4, 90))).astype(np.float32)
    turns, strengths, _ = np.linalg.svd(dense, full_matrices=False)
    expected = turns[:, :4] * np.sqrt(strengths[:4])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = matrices.short_vectors(csr_array(dense), 4)
    assert found @ found.T == pytest.approx(expected @ expected.T, abs=0.01)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([8, 400]))
def test_no_answer_is_among_the_events_that_its_links_come_from(seed, most):
    events = _events(seed, users=60)
    held_out = HeldOut(events, most)
    known, requests = events.take(held_out.is_known), held_out.requests()
    assert 0 < len(requests) <= most
    for user, past, answers, _, day in requests:
        own = events.take(events.user == user)
        asked_at = own.time[len(past.item)]
        assert list(past.item[::-1]) == list(own.item[own.time < asked_at])
        assert (set(answers), day) == (set(own.item[own.time == asked_at]), asked_at // DAY)
        assert (known.time[known.user == user] < asked_at).all()
    for user, cart, answers, *_ in held_out.carts():
        hidden = events.take((events.user == user) & ~held_out.is_known)
        assert {*cart.item, *answers} in [set(hidden.item[hidden.time == t]) for t in hidden.time]
        assert set(cart.item).isdisjoint(answers)
    for user, past, *_ in held_out.carts_of_people():
        earlier = events.item[(events.user == user) & (events.time < past.time[0])]
        assert list(past.item[past.kind != 1]) == list(earlier[::-1])


@given(st.integers(0, 1000), st.integers(2, 80), st.sampled_from([0.1, 0.5, 0.9]))
def test_the_sample_is_the_same_however_the_events_come(seed, most, share_bought):
    rng, choose = np.random.default_rng(seed), with_room_for_purchases(most)
    columns = {"day": rng.integers(9, size=60), "bucket": rng.permutation(60)}
    table = pa.table(columns | {"kind": 2 * (rng.random(60) < share_bought)})
    parts = (join_latest([table[n : n + 20]], choose) for n in (40, 0, 20))
    whole = join_latest([table], choose).sort_by("bucket")
    assert join_latest(parts, choose).sort_by("bucket") == whole
    assert min(most, 60) - 1 <= len(whole) <= most


@pytest.mark.release
def test_every_driver_and_any_order_of_the_log_give_the_same_rows(tmp_path, tinyrec):
    tinyrec("items", "load", write_themed_items(tmp_path / "items.csv"))
    log, built = themed_shop(seed=2), []
    for runner in "local", "mrjob-local":
        random.Random(runner).shuffle(log)
        store = f"sqlite:///{tmp_path}/{runner}/store.db"
        tinyrec(
            "build", write_events(tmp_path / "log", log), f"--runner={runner}", f"--store={store}"
        )
        live = open_live(store)
        keys = {table: sorted(live.reader.keys(table)) for table in live.generation.rows}
        rows = {table: live.reader.rows(table, own) for table, own in keys.items()}
        built.append((rows, lessons := live.generation.summary["lessons"]))
        assert all(rows.values())
        assert lessons["new_products"]
        assert "the model" in [check["kept"] for check in lessons["rankers"]]
    assert built[0] == built[1]


def test_a_model_that_loses_to_a_source_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "fit", lambda *_: Ranker.summing({"links": -1}))
    job = click_job(strategies=("degree", "for_you"))
    _, summary = run_raw(write_events(tmp_path / "log", themed_shop(seed=2)), job)
    checked = [check for check in summary.lessons.rankers if check.requests]
    assert checked
    for check in checked:
        assert check.kept == check.best_source != "the model"
        assert check.source_score > check.model_score


def _naive_best_sellers(events, day):
    rows = list(zip(*(column.tolist() for column in events), strict=True))
    sold = [row for row in rows if row[4] == PURCHASE] or rows
    day = min(day, max(row[2] for row in sold))
    recent = [row for row in sold if day - 30 < row[2] <= day]
    people = [Counter(item for _, item in {row[:2] for row in own}) for own in (recent, sold, rows)]
    return sorted(people[-1], key=lambda item: (*(-counts[item] for counts in people), item))


@given(st.integers(0, 1000), st.sampled_from([0, 0.05, 0.7]), st.sampled_from([5, 100]))
def test_best_sellers_go_by_the_buyers_up_to_each_day(monkeypatch, seed, share_bought, length):
    monkeypatch.setattr(best_sellers, "_LENGTH", length)
    rng, events = np.random.default_rng(seed), _events(seed, count=60, users=5)
    kind = PURCHASE * (rng.random(60) < share_bought)
    events = events._replace(day=15 * events.day, kind=kind)
    found = best_sellers.BestSellers(events, _ITEMS + 3)
    for day in 0, 15, 29, 30, 44, 45, 200:
        assert found.on(day).tolist() == _naive_best_sellers(events, day)[:length]


def _naive_figures(goal, requests, ranked_for):
    """NDCG@10 and the hit rate, over every request that has an answer."""
    scores = []
    for request in requests:
        actions = list(zip(*(column.tolist() for column in request.past), strict=True))
        is_of_cart, left_out = goal in (Goal.CART, Goal.WITH_CART), set()
        if is_of_cart:
            left_out = {item for item, time, _ in actions if time == actions[0][1]}
        elif goal is Goal.NEW_ITEM:
            left_out = {item for item, _, kind in actions if kind == PURCHASE}
            left_out |= {item for item, _, _ in actions[:LATEST_ACTIONS]}
        answers = set(request.answers.tolist()) - left_out
        if answers and (request.is_order or goal is not Goal.NEXT_ORDER):
            listed = [item for item in ranked_for(request) if item not in left_out][:10]
            gain = sum(1 / math.log2(n) for n, item in enumerate(listed, 2) if item in answers)
            best = sum(1 / math.log2(n + 2) for n in range(min(len(answers), 10)))
            scores.append(gain / (len(answers) if is_of_cart else best))
    return len(scores), np.mean(scores), np.mean(np.array(scores) > 0)


def test_the_kept_ranker_and_best_sellers_are_scored_on_every_checked_request(
    tmp_path, monkeypatch
):
    """With so few candidates, many answers and most best sellers are not among them."""
    monkeypatch.setattr(pools, "POOL", 4)
    monkeypatch.setattr(pools, "_LINKED", 3)
    monkeypatch.setattr(training, "_FEWEST_CHOICES", 50)
    monkeypatch.setattr(ranker, "_FEWEST_STEPS", 3)
    known, trained, train = [], {}, training.Trainer.train

    class Recorded(HeldOut):
        def __init__(self, events, most):
            super().__init__(events, most)
            known.append(events.take(self.is_known))

    def recorded_train(trainer, goals, requests):
        kept = train(trainer, goals, requests)
        checked = [request for request in requests if request.user % 6 == 0]
        trained.update({goal: (trainer, checked, *kept[goal]) for goal in goals})
        return kept

    monkeypatch.setattr(learn, "HeldOut", Recorded)
    monkeypatch.setattr(training.Trainer, "train", recorded_train)
    run_raw(write_events(tmp_path / "log", themed_shop(2)), click_job(strategies=BUILT_STRATEGIES))
    assert set(trained) == set(Goal)
    sellers, missed = cache(partial(_naive_best_sellers, *known)), []
    for goal, (trainer, requests, kept, check) in trained.items():

        def ranked(request, goal=goal, trainer=trainer, kept=kept):
            items, with_had = trainer.items, goal is not Goal.CART
            pool = pool_of(request.past, trainer.fetch, items.pull, items.popular, with_had)
            allowed = goal.allowed(pool)
            missed.append(not np.isin(request.answers, pool.item[allowed]).any())
            scores = kept.scores(signals_of(pool, request.past, items)[:, allowed])
            return pool.item[allowed][np.argsort(-scores, kind="stable")].tolist()

        score = check.model_score if check.kept == check.MODEL else check.source_score
        assert (check.requests, score, check.hit_rate) == pytest.approx(
            _naive_figures(goal, requests, ranked), abs=1e-4
        )
        assert (
            check.requests,
            check.best_sellers_score,
            check.best_sellers_hit_rate,
        ) == pytest.approx(_naive_figures(goal, requests, lambda one: sellers(one.day)), abs=1e-4)
    assert np.mean(missed) > 0.1


@settings(max_examples=15)
@given(awkward_logs, st.sampled_from([["click"], ["buy"], ["click", "cart", "buy"]]))
def test_any_log_gives_each_person_only_what_is_new_and_all_their_purchases(
    tmp_path_factory, monkeypatch, clicks, kinds
):
    monkeypatch.setattr(learn, "_FEWEST_REQUESTS", 1)
    for name in "_FEWEST_CHOICES", "_FEWEST_CHECKS":
        monkeypatch.setattr(training, name, 1)
    monkeypatch.setattr(ranker, "_FEWEST_STEPS", 3)
    log = [Event(*click, kinds[n % len(kinds)]) for n, click in enumerate(clicks[:45])]
    folder, job = tmp_path_factory.mktemp("shop"), click_job(strategies=BUILT_STRATEGIES)
    with own_server(folder, write_events(folder / "log", log), job) as ask:
        for user in sorted({event.user for event in log})[:2]:
            own = [event for event in log if event.user == user]
            new = {event[1:3] for event in log} - {event[1:3] for event in own}
            assert set(ask(strategy="for_you", userid=user)) == new
            bought = {event[1:3] for event in own if event.event == "buy"}
            assert sorted(ask(strategy="buy_again", userid=user)) == sorted(bought)
