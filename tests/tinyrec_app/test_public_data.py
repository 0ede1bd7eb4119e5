"""Real shops' logs, built and served. Set PUBLIC_DATA to the folder that holds them."""

import csv
import gzip
import json
import os
import random
from pathlib import Path

import pytest

from bench.public_data import DAY, Event, retail_lines, retail_rows, write_rows
from tests.brute_force import BruteForce, Click
from tests.processes import serving
from tests.slow import on_release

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
        on_release("taobao-events", ["--columns=user=1,item=2,event=4,time=5"], _taobao_clicks),
    ],
    ids=["bol.com", "Taobao"],
)
def test_a_thousand_answers_equal_brute_force(tmp_path, tinyrec, name, options, read):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}")
    tinyrec("build", DATA / name, "--strategies=degree", *options)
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


def _tasks(tinyrec, needs, *options):
    if not (DATA / needs).exists():
        pytest.skip(f"{needs} is not in {DATA}")
    return json.loads(tinyrec("evaluate", *options, "--json").stdout)["tasks"]


# Each floor is just under its figure, since another processor's rounding changes what is learned.
def test_the_floors_on_bol(tinyrec):
    files = "--train", DATA / "bol-clicks/train.txt", "--test", DATA / "bol-clicks/test.txt"
    tasks = _tasks(tinyrec, "bol-clicks", *files, "--strategy=degree,session,for_you")
    degree, session, _ = tasks["next-click"]["strategies"].values()
    assert degree["predictions"] == 931
    assert (degree["mrr"], degree["hit_rate"]) == pytest.approx((0.263, 0.53), abs=0.01)
    assert session["mrr"] > 0.392
    assert session["hit_rate"] > 0.718
    _, session, for_you = tasks["new-item"]["strategies"].values()
    assert for_you["mrr"] > 0.271 > session["mrr"] > 0.265


def test_the_floors_on_amazon_beauty(tinyrec):
    if (folder := DATA / "amazon-beauty").exists():
        tinyrec("items", "load", folder / "items.csv.gz")
    options = folder / "reviews.csv.gz", "--leave-one-out", "--k=10", "--strategy=for_you"
    scores = _tasks(tinyrec, "amazon-beauty", *options)["new-item"]["strategies"]["for_you"]
    assert scores["predictions"] == 22_363
    assert scores["hit_rate"] > 0.123
    assert scores["ndcg"] > 0.0745


def test_the_floors_on_online_retail(tmp_path, tinyrec):
    """The lines and the cut of `bench.quality retail`, but with no catalog and other carts."""
    if not (DATA / "online-retail").exists():
        pytest.skip(f"online-retail is not in {DATA}")
    lines, parts = retail_lines(retail_rows(DATA)), {"train": [], "test": []}
    cut = max(line.time for line in lines) - 14 * DAY
    for line in lines:
        parts["train" if line.time < cut else "test"].append(line[:4])
    files = [
        f"--{n}={write_rows(tmp_path / n, Event._fields[:4], rows)}" for n, rows in parts.items()
    ]
    named = "--strategy=for_you,bought_together,buy_again"
    tasks = _tasks(tinyrec, "online-retail", *files, named, "--k=10")
    assert tasks["new-purchase"]["strategies"]["for_you"]["ndcg"] > 0.109
    assert tasks["cart"]["strategies"]["bought_together"]["ndcg"] > 0.102
    assert tasks["next-order"]["strategies"]["buy_again"]["ndcg"] > 0.36
