import json
import re
from html.parser import HTMLParser

import pytest

from tests.logs import MIDNIGHT
from tests.mixer.strategies.brute_force import Event
from tests.mixer.strategies.shops import busy_shop, habits, with_events, write_events
from tests.processes import serving


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_the_evaluators_lists_are_those_of_http(tmp_path, tinyrec):
    log = busy_shop(seed=5)
    train = write_events(tmp_path / "train", log)
    test = [e._replace(user=f"new {e.user}", time=e.time + 86_400) for e in log[:150] + log[-90:]]
    weights = "--event-weights=cart=2.5,buy=5"
    options = ("--train", train, "--test", write_events(tmp_path / "test", test), weights, "--fill")
    result = json.loads(tinyrec("evaluate", *options, "--lists=lists", "--json").stdout)
    assert not (tmp_path / "tinyrec-data").exists()

    tinyrec("build", train, weights)
    ranks = {name: [] for name in result["strategies"]}
    with serving(tmp_path, "--deadline=20") as server:
        for line in _lines(tmp_path / "lists"):
            _, reply = server.get(f"/api/v1/recommend?{line['query']}")
            served = [{"shopid": i["shopid"], "itemid": i["itemid"]} for i in reply["items"]]
            assert (served, len(served)) == (line["items"], 20)
            rank = served.index(line["next"]) + 1 if line["next"] in served else float("inf")
            ranks[line["strategy"]].append(rank)
    for name, own in ranks.items():
        assert result["strategies"][name]["predictions"] == len(own) > 100
        assert result["strategies"][name]["mrr"] == pytest.approx(
            sum(1 / r for r in own) / len(own)
        )


@pytest.mark.parametrize("cut", [["log"], ["log", "--folds=2"], ["--train=log", "--test=end"]])
def test_no_test_click_reaches_training(tmp_path, tinyrec, cut):
    """No pair comes twice, so any hit would be a leak."""
    log = [Event(f"u{n // 2}", "0", f"i{n}", MIDNIGHT + n) for n in range(200)]
    write_events(tmp_path / "log", log)
    write_events(tmp_path / "end", log[160:])
    done = tinyrec("evaluate", *cut, "--k=50", "--fill", "--json")
    result = json.loads(done.stdout)
    assert result["folds"][0]["train_clicks"] == 160
    assert {(s["predictions"], s["hit_rate"]) for s in result["strategies"].values()} == {(20, 0)}
    assert ("40 events of --train are in --test too" in done.stderr) == ("log" not in cut)


def test_event_weights_change_the_lists_but_not_what_is_predicted(tmp_path, tinyrec):
    write_events(tmp_path / "log", with_events(event[:4] for event in habits(seed=6, visits=400)))
    plain, weighted = (
        json.loads(tinyrec("evaluate", "log", *options, "--json").stdout)["strategies"]
        for options in ([], ["--event-weights=cart=2,buy=4"])
    )
    assert (plain["degree"], plain["popular"]) == (weighted["degree"], weighted["popular"])
    assert plain["session"]["predictions"] == weighted["session"]["predictions"]
    assert plain["degree"]["mrr"] < plain["session"]["mrr"] < weighted["session"]["mrr"]


def test_the_table_and_the_page_show_the_same_figures(tmp_path, tinyrec):
    log = write_events(tmp_path / "<script>&.csv", habits(seed=7, visits=400))
    table = tinyrec("evaluate", log.name, "--folds=2", "--sample=35", "--html=report.html").stdout
    assert "Users: 70." in table
    assert "session beats degree" in table
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert f"Read from {log.name}." in texts
    figures = re.findall(r"(\d+\.\d+) (\(\d.*?\))", table.partition("Brackets")[0])
    assert len(figures) == 7 * 3
    assert set(figures) <= set(zip(texts, texts[1:], strict=False))  # noqa: RUF007
    names = [tag for tag, _ in tags]
    assert (names.count("svg"), names.count("polyline"), names.count("script")) == (3, 9, 0)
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
        (["example.jsonl", "--sample=5", "--lists=lists"], 1, "nothing to predict"),
        (["example.jsonl", "--folds=5"], 1, "too few clicks"),
        (["--train=example.jsonl", "--test=example.jsonl"], 1, "nothing is left to train on"),
    ],
)
def test_a_mistake_is_named_and_costs_nothing(tinyrec, example_log, arguments, status, cause):
    before = example_log.read_bytes()
    assert cause in tinyrec("evaluate", *arguments, status=status).stderr
    assert example_log.read_bytes() == before
    assert not example_log.with_name("lists").exists()
