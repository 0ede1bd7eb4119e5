import math
import random

import numpy as np
import pytest

from tests.jobs import run_raw
from tests.logs import MIDNIGHT, dense_log, write_csv
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import habits, write_events
from tests.mixer.strategies.system import own_server
from tinyrec.ranking.session import LEAST_WEIGHTS, STARTING_WEIGHTS, Choices, fit


def test_the_fit_finds_the_weights_that_made_the_choices():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 0.4, len(STARTING_WEIGHTS))
    true[[name in LEAST_WEIGHTS for name in STARTING_WEIGHTS]] = 0.3
    signals = rng.normal(size=(6000, 8, len(true)))
    picks = (signals @ true + rng.gumbel(size=(6000, 8))).argmax(axis=1)
    opens, chosen = np.tile(np.arange(8) == 0, (6000, 1)), np.arange(8) == picks[:, None]
    parts = [
        Choices(opens[half].ravel(), chosen[half].ravel(), signals[half].reshape(-1, len(true)))
        for half in (slice(2000), slice(2000, None), slice(0))
    ]
    assert list(fit(parts).values()) == pytest.approx(true, abs=0.07)


@pytest.mark.parametrize(
    ("back", "twice", "first"), [(0, 0, "i12"), (0.6, 0, "i10"), (0, 0.6, "i11")]
)
def test_each_shop_gets_what_its_own_visitors_do(tmp_path, back, twice, first):
    """After i10 and then i11, they walk on, go back, or click again."""
    log = write_events(tmp_path / "log", habits(seed=4, back=back, twice=twice))
    with own_server(tmp_path, log) as ask:
        listed = [item.itemid for item in ask(strategy="session", recent=["s:i10", "s:i11"])]
    assert listed[0] == first
    assert twice or listed.index("i11") > listed.index("i14")
    assert back or listed.index("i10") > listed.index("i14")


def test_in_a_log_of_noise_no_link_counts_against_an_item(tmp_path):
    weights = run_raw(write_csv(tmp_path / "log", dense_log(seed=7)))[1].session.weights
    assert min(weights[name] - least for name, least in LEAST_WEIGHTS.items()) == 0


def test_no_hidden_click_helps_to_find_itself(tmp_path):
    """Every next item is new, so only a leak could make it a candidate and teach anything."""
    log = [Event(f"u{n // 2}", "s", f"i{n}", MIDNIGHT + n) for n in range(2000)]
    learned = run_raw(write_events(tmp_path / "log", log))[1].session
    assert (learned.clicks, learned.weights) == (200, STARTING_WEIGHTS)


def test_a_log_with_one_habit_and_no_other_gets_finite_weights(tmp_path):
    rng = random.Random(0)
    log = [Event(f"u{n // 40}", "s", "ab"[n // 40 % 2], rng.randrange(9999)) for n in range(8000)]
    learned = run_raw(write_events(tmp_path / "log", log))[1].session
    assert learned.clicks == learned.returns == learned.repeats > 0
    assert all(math.isfinite(weight) and abs(weight) < 20 for weight in learned.weights.values())
