"""The metrics, against values worked out by hand."""

import json
import math
import random

import numpy as np
import pytest

from tests.logs import MIDNIGHT
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import write_events
from tinyrec_app.evaluation.scores import mean


def _visits(start, **trails):
    return [
        Event(user, "0", item, MIDNIGHT + start + n)
        for user, trail in trails.items()
        for n, item in enumerate(trail)
    ]


def test_the_metrics_of_a_small_log(tmp_path, tinyrec):
    # Clicks: A 4, B 3, C 2, D 1, E 1. Lists of 2 by degree: A has B C, B has A C, and C has A B.
    train = _visits(0, a="AB", b="AB", c="ABC", d="AC", e="D", f="E")
    test = _visits(9000, x="ACB", y="BA", z="DA", single="A")
    files = [write_events(tmp_path / name, log) for name, log in [("train", train), ("test", test)]]
    options = ("--train", files[0], "--test", files[1], "--k=2", "--strategy=degree,popular")
    result = json.loads(tinyrec("evaluate", *options, "--json").stdout)
    degree, popular = result["strategies"].values()

    # x: A gives B C, and C and B are to come; C gives A B. y: B gives A C. z: D gives nothing.
    assert (result["users"], degree["predictions"], degree["empty_lists"]) == (3, 4, 1)
    by_hand = {
        "mrr": (1 / 2 + 1 / 2 + 1 + 0) / 4,
        "hit_rate": 3 / 4,
        "ndcg": (2 / math.log2(3) + 1) / 4,
        "precision": (2 + 1 + 1 + 0) / 8,
        "recall": (2 / 2 + 1 + 1 + 0) / 4,
        "coverage": 3 / 5,
        "popularity_bias": (2.5 + 3.5 + 3) / (2 + 3 + 4),
    }
    assert {name: degree[name] for name in by_hand} == pytest.approx(by_hand)
    assert degree["hit_rate_by_length"] == [1 / 4, 3 / 4]
    assert degree["mrr_by_clicks_before"] == {"1": 1 / 2, "2": 1 / 2}
    # The users are 0, 0.5 and -0.5 from what the mean gives them, out of 4 predictions.
    margin = 1.959964 * math.sqrt(3 / 2 * (0.5**2 + 0.5**2)) / 4
    assert degree["intervals"]["mrr"] == pytest.approx([0.5 - margin, 0.5 + margin])

    # Always A B.
    by_hand |= {"mrr": (0 + 1 / 2 + 1 + 1) / 4, "ndcg": (1 / math.log2(3) + 2) / 4}
    by_hand |= {"precision": 4 / 8, "recall": (1 / 2 + 3) / 4, "coverage": 2 / 5}
    by_hand |= {"popularity_bias": 4 * 3.5 / (2 + 3 + 4 + 4)}
    assert {name: popular[name] for name in by_hand} == pytest.approx(by_hand)
    gain = popular["gain"]
    assert (gain["over"], gain["mrr"], gain["hit_rate"]) == ("degree", 1 / 8, 0)


def test_intervals_hold_the_truth_though_a_users_clicks_are_alike():
    rng, held = random.Random(0), 0
    for _ in range(400):
        users = [(rng.randrange(1, 20), rng.betavariate(0.4, 0.6)) for _ in range(150)]
        hits = [
            (n, rng.random() < luck) for n, (size, luck) in enumerate(users) for _ in range(size)
        ]
        low, high = mean(*map(np.array, zip(*hits, strict=True))).interval
        held += low <= 0.4 <= high
    assert 368 <= held <= 392
