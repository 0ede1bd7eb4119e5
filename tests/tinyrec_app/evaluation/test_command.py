import json
import math
import re
from collections import defaultdict
from html.parser import HTMLParser
from statistics import mean

import pytest

from tests.logs import MIDNIGHT
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import (
    DAY,
    habits,
    themed_shop,
    with_events,
    write_events,
    write_themed_items,
)
from tests.processes import serving


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _ndcg(line):
    gains = [1 / math.log2(rank + 2) for rank in range(20)]
    hits = (
        gain for gain, item in zip(gains, line["items"], strict=False) if item in line["answers"]
    )
    return sum(hits) / sum(gains[: len(line["answers"])])


def test_the_evaluators_lists_are_those_of_http(tmp_path, tinyrec):
    log, cut = themed_shop(seed=5, people=90), MIDNIGHT + 32 * DAY
    train = write_events(tmp_path / "train", [event for event in log if event.time < cut])
    test = write_events(tmp_path / "test", [event for event in log if event.time >= cut])
    tinyrec("items", "load", write_themed_items(tmp_path / "items.csv"))
    (tmp_path / "tinyrec.toml").write_text('[build]\nevent-weights = "buy=5"\nwindow = 2\n')
    options = ("--train", train, "--test", test, "--sample=8", "--lists=lists", "--json")
    result = json.loads(tinyrec("evaluate", *options).stdout)
    assert not list((tmp_path / "tinyrec-data").glob("store*"))
    assert result["event_weights"] == {"buy": 5}
    assert list(result["tasks"]) == ["next-click", "new-item", "cart", "next-order", "new-purchase"]
    assert len(result["tasks"]["cart"]["strategies"]) == 10

    tinyrec("build", train)
    scores = defaultdict(list)
    with serving(tmp_path, "--deadline=20", "--rebuild-every=never") as server:
        for line in _lines(tmp_path / "lists"):
            _, reply = server.get(f"/api/v1/recommend?{line['query']}")
            served = [{"shopid": i["shopid"], "itemid": i["itemid"]} for i in reply["items"]]
            assert served == line["items"], line["query"]
            scores[line["task"], line["strategy"]].append(_ndcg(line))
    for (task, name), own in scores.items():
        found = result["tasks"][task]["strategies"][name]
        assert (found["predictions"], found["ndcg"]) == (len(own), pytest.approx(mean(own)))
    assert mean(scores["new-item", "for_you"]) > mean(scores["new-item", "popular"])


def test_orders_alone_get_their_tasks_from_a_file_or_the_database(tmp_path, tinyrec):
    """Each customer orders their own staple each day, with postage and something of its own."""
    lines = [
        f"{user}-{day},u{user},{item},{MIDNIGHT + day * DAY}\n"
        for user in range(40)
        for day in range(5)
        for item in (f"staple{user}", f"once{user}-{day}", "POST")
    ]
    (tmp_path / "orders.csv").write_text("".join(["invoice,user,item,time\n", *lines]))
    options = "--strategy=buy_again,popular", "--json"
    of_file = json.loads(tinyrec("evaluate", "--orders=orders.csv", *options).stdout)["tasks"]
    assert list(of_file) == ["cart", "next-order", "new-purchase"]
    whole = of_file["next-order"]
    for scores in whole["strategies"]["buy_again"], whole["baselines"]["their own most frequent"]:
        assert scores["ndcg"] == pytest.approx(1 / (1 + 1 / math.log2(3)))
    assert "does no better than their own most frequent" in whole["advice"]["sentence"]
    assert {scores["hit_rate"] for scores in of_file["new-purchase"]["strategies"].values()} == {0}
    tinyrec("sales", "load", "orders.csv")
    assert json.loads(tinyrec("evaluate", "--leave-one-out", *options).stdout)["tasks"] == of_file
    write_events(tmp_path / "views", [Event("v", "0", "staple1", MIDNIGHT + 5 * DAY)])
    tasks = json.loads(tinyrec("evaluate", "views", "--stored", *options).stdout)["tasks"]
    assert tasks["next-order"]["strategies"] == whole["strategies"]


@pytest.mark.parametrize("cut", [["log"], ["log", "--folds=2"], ["--train=log", "--test=end"]])
def test_no_test_click_reaches_training(tmp_path, tinyrec, cut):
    """No pair comes twice, so any hit would be a leak."""
    log = [Event(f"u{n // 2}", "0", f"i{n}", MIDNIGHT + n) for n in range(200)]
    write_events(tmp_path / "log", log)
    write_events(tmp_path / "end", log[160:])
    done = tinyrec("evaluate", *cut, "--task=next-click", "--k=50", "--fill", "--json")
    result = json.loads(done.stdout)
    assert result["folds"][0]["train_clicks"] == 160
    assert {(s["predictions"], s["hit_rate"]) for s in result["strategies"].values()} == {(20, 0)}
    assert ("40 events of --train are in --test too" in done.stderr) == ("log" not in cut)


def test_event_weights_change_the_lists_but_not_what_is_predicted(tmp_path, tinyrec):
    write_events(tmp_path / "log", with_events(event[:4] for event in habits(seed=6, visits=400)))
    named = "--task=next-click", "--strategy=degree,popular,session"
    plain, weighted = (
        json.loads(tinyrec("evaluate", "log", *named, *options, "--json").stdout)["strategies"]
        for options in ([], ["--event-weights=cart=2,buy=4"])
    )
    assert (plain["degree"], plain["popular"]) == (weighted["degree"], weighted["popular"])
    assert plain["session"]["predictions"] == weighted["session"]["predictions"]
    assert plain["degree"]["mrr"] < plain["session"]["mrr"] < weighted["session"]["mrr"]


def test_the_table_and_the_page_show_the_same_figures(tmp_path, tinyrec):
    log = write_events(tmp_path / "<script>&.csv", habits(seed=7, visits=400))
    options = "--folds=2", "--sample=35", "--strategy=degree,session", "--html=report.html"
    table = tinyrec("evaluate", log.name, *options).stdout
    assert "Users: 70." in table
    first, second = table.splitlines()[:2]
    assert re.fullmatch(r"During a visit, use session: .* times as well .*beyond chance\.", first)
    assert second.startswith("On a product page, use ")
    assert re.search("^session .* better$", table, re.MULTILINE)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert {first, second, f"Read from {log.name}."} <= set(texts)
    figures = re.findall(r"(\d+\.\d+) (\(\d.*?\))", table.partition("Brackets")[0])
    assert len(figures) == 4 + 3
    assert set(figures) <= set(zip(texts, texts[1:], strict=False))  # noqa: RUF007
    names = [tag for tag, _ in tags]
    assert (names.count("svg"), names.count("polyline"), names.count("script")) == (
        6,
        3 * (4 + 3),
        0,
    )
    assert [a.get("src") or a["href"] for _, a in tags if {"src", "href"} & a.keys()] == ["data:,"]


def test_one_user_and_no_hit_still_make_a_report(tmp_path, tinyrec, example_log):
    write_events(tmp_path / "test", [Event("u", "3", item, MIDNIGHT) for item in "xy"])
    done = tinyrec("evaluate", "--train", example_log, "--test=test", "--html=a.html", "--json")
    degree = json.loads(done.stdout)["strategies"]["degree"]
    assert (degree["mrr"], degree["popularity_bias"], degree["intervals"]["mrr"]) == (0, None, None)
    assert "later than the start of --test" in (tmp_path / "a.html").read_text()
    assert "No item of --test is in --train" in done.stderr


def test_events_that_go_unused_are_named(tmp_path, tinyrec):
    write_events(tmp_path / "log", with_events(event[:4] for event in habits(seed=6, visits=100)))
    said = tinyrec("evaluate", "log", "--strategy=degree", "--event-weights=cart=2").stderr
    assert "--event-weights is ignored" in said
    assert "not a click (share)" in said


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "give a PATH"),
        (["--train=example.jsonl"], 2, "both --train and --test"),
        (["--train=a", "b", "--test=c"], 2, "repeat the option"),
        (["--train=a", "--test=b", "--folds=2"], 2, "cut a PATH"),
        (["example.jsonl", "--split=1"], 2, "both sides"),
        (["example.jsonl", "--strategy=sesion"], 2, "'sesion' is not a strategy"),
        (["example.jsonl", "--event-weights=cart=0"], 2, "EVENT=WEIGHT"),
        (["--html", "example.jsonl", "example.jsonl"], 2, "does not end in .html"),
        (["example.jsonl", "--html=no/such.html"], 2, "cannot be written"),
        (["example.jsonl", "--lists=example.jsonl"], 2, "--lists never overwrites"),
        (["example.jsonl", "--click=buy"], 1, "Say which are clicks"),
        (["example.jsonl", "--task=cart", "--lists=lists"], 1, "cart needs orders"),
        (["example.jsonl", "--task=cart,next"], 2, "'next' is not a task"),
        (["--orders", "day-1.csv", "day-2.csv"], 2, "day-2.csv would be read as clicks"),
        (["example.jsonl", "--leave-one-out", "--folds=2"], 2, "takes no --split or --folds"),
        (["example.jsonl", "--folds=5"], 1, "too few clicks"),
        (["--train=example.jsonl", "--test=example.jsonl"], 1, "nothing is left to train on"),
    ],
)
def test_a_mistake_is_named_and_costs_nothing(tinyrec, example_log, arguments, status, cause):
    before = example_log.read_bytes()
    assert cause in tinyrec("evaluate", *arguments, status=status).stderr
    assert example_log.read_bytes() == before
    assert not example_log.with_name("lists").exists()
