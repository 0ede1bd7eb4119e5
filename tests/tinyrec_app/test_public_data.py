"""Real shops' logs, built and served. Set PUBLIC_DATA to the folder that holds them."""

import csv
import gzip
import json
import os
import random
from pathlib import Path

import pytest

from tests.brute_force import BruteForce, Click
from tests.processes import serving

DATA = Path(os.environ.get("PUBLIC_DATA", "public-data")).absolute()


def _bol_clicks(path):
    with path.open() as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return [Click(user, "0", item, float(time)) for user, item, time in rows]


def _taobao_clicks(path):
    with gzip.open(path / "UserBehavior.csv.gz", "rt") as file:
        return [
            Click(u, "0", i, int(time)) for u, i, _, kind, time in csv.reader(file) if kind == "pv"
        ]


@pytest.mark.parametrize(
    ("name", "options", "read"),
    [
        ("bol-clicks/train.txt", [], _bol_clicks),
        ("taobao-events", ["--columns=user=1,item=2,event=4,time=5"], _taobao_clicks),
    ],
    ids=["bol.com", "Taobao"],
)
def test_a_thousand_answers_equal_brute_force(tmp_path, tinyrec, name, options, read):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    tinyrec("build", DATA / name, *options)
    log = read(DATA / name)
    expected, rng = BruteForce(log), random.Random(0)
    filled = 0
    with serving(tmp_path, "--deadline=20") as server:
        for _ in range(1000):
            item, user = {"itemid": rng.choice(log).item}, {"userid": rng.choice(log).user}
            query = rng.choice([item, user, item | user]) | {"min_degree": rng.choice([1, 1, 1, 2])}
            reply = server.recommend(**query)
            assert reply == expected.recommend(**query)
            filled += bool(reply["items"])
    assert filled > 500


def test_session_reaches_the_manual_s_scores_on_bol(tinyrec):
    if not (folder := DATA / "bol-clicks").exists():
        pytest.skip(f"bol-clicks is not in {DATA}")
    files = ("--train", folder / "train.txt", "--test", folder / "test.txt")
    degree, session, _ = json.loads(tinyrec("evaluate", *files, "--json").stdout)[
        "strategies"
    ].values()
    assert degree["predictions"] == 931
    assert (degree["mrr"], degree["hit_rate"]) == pytest.approx((0.263, 0.53), abs=0.01)
    # The manual says 0.3942 and 0.7218. Another processor's rounding may swap a few near ties.
    assert session["mrr"] > 0.392
    assert session["hit_rate"] > 0.718
