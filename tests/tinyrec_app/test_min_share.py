"""Data that is far smaller than what it would replace changes nothing, unless it is told to."""

import json

import pytest

from tests.brute_force import Click
from tests.logs import MIDNIGHT, write_csv
from tests.slow import hbase_and_mysql_on_release


def visits(users):
    """Each user clicks two items of their own."""
    return [Click(f"u{n}", "1", f"{side}{n}", MIDNIGHT) for n in range(users) for side in "ab"]


@pytest.fixture
def build(tmp_path, tinyrec):
    def run(clicks, *options, status=0):
        return tinyrec("build", write_csv(tmp_path / "log.csv", clicks), *options, status=status)

    return run


def sizes(tinyrec, *options):
    listed = json.loads(tinyrec("generations", "--json", *options).stdout)["generations"]
    return [generation["summary"]["clicks"] for generation in listed]


@hbase_and_mysql_on_release
def test_small_builds_neither_go_live_nor_evict_the_good_one(tinyrec, build, any_store):
    store = f"--store={any_store}"
    build(visits(100), store)
    for clicks in (visits(1)[:1], visits(1), visits(49)):
        said = build(clicks, store, status=1).stderr
    assert "98 clicks, 49.0% of the 200" in said
    assert "--min-share 0" in said
    assert sizes(tinyrec, store) == [200]
    build(visits(1)[:1], store, "--min-share=0")
    assert sizes(tinyrec, store) == [1, 200]


@pytest.mark.release
def test_the_streaming_job_and_load_are_held_to_it_too(tinyrec, build):
    build(visits(100))
    assert "2 clicks" in build(visits(1), "--runner=mrjob-local", status=1).stderr
    build(visits(1), "--output=rows")
    assert "2 clicks" in tinyrec("load", "rows", status=1).stderr
    tinyrec("load", "rows", "--min-share=0")
    assert sizes(tinyrec) == [2, 200]


def test_a_build_with_no_pairs_or_hardly_any_is_refused(tinyrec, build):
    strangers = [click._replace(user=str(n)) for n, click in enumerate(visits(100))]
    assert "200 clicks and no pairs" in build(strangers, status=1).stderr
    build(visits(100))
    assert "no pairs" in build(strangers, status=1).stderr
    assert "2 items with a neighbour" in build(strangers + visits(1), status=1).stderr
    assert sizes(tinyrec) == [200]


def test_builds_cannot_dwindle_away_step_by_step(tinyrec, build):
    for users in (100, 70, 49, 34):
        build(visits(users))
    assert "48 clicks, 24.0% of the 200" in build(visits(24), status=1).stderr
    build(visits(24), "--min-share=0")
    build(visits(23))
    assert sizes(tinyrec) == [46, 48, 68]


def test_few_tweets_do_not_replace_many(tmp_path, tinyrec):
    tinyrec("contacts", "generate", "all.jsonl", "--tweets=400")
    lines = (tmp_path / "all.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "cut.jsonl").write_bytes(b"".join(lines[:100]))
    tinyrec("contacts", "build", "all.jsonl")
    before = tinyrec("contacts", "generations").stdout
    assert "--min-share 0" in tinyrec("contacts", "build", "cut.jsonl", status=1).stderr
    assert tinyrec("contacts", "generations").stdout == before


@pytest.mark.parametrize(
    ("command", "header", "figure"),
    [
        (["items", "load", "--replace"], "item,title", "items"),
        (["sales", "catalog", "--replace"], "item,category", "items"),
        (["sales", "catalog", "--tree"], "category,label,parent", "categories"),
    ],
)
def test_a_file_that_was_cut_off_replaces_nothing(tmp_path, tinyrec, command, header, figure):
    end = "," if "parent" in header else ""
    for name, count in [("whole.csv", 1000), ("cut.csv", 1)]:
        rows = [f"id{n},name{n}{end}\n" for n in range(count)]
        (tmp_path / name).write_text(f"{header}\n{''.join(rows)}")
    tinyrec(*command, "whole.csv")
    for _ in range(2):  # the second shows that the first removed nothing
        assert "0.1% of the 1,000" in tinyrec(*command, "cut.csv", status=1).stderr
    assert json.loads(tinyrec(*command, "cut.csv", "--min-share=0", "--json").stdout)[figure] == 1


def test_a_hidden_list_may_shrink_but_not_by_being_cut_off(tmp_path, tinyrec):
    def hide(text, status=0):
        (tmp_path / "stock.csv").write_text(text)
        return tinyrec("rules", "hide", "--file=stock.csv", "--json", status=status)

    whole = "itemid\n" + "".join(f"{number}\n" for number in range(100, 130))
    assert json.loads(hide(whole.strip()).stdout)["added"] == 30
    assert "seems cut off" in hide(whole[:17], status=2).stderr
    assert json.loads(hide(whole[:15]).stdout)["removed"] == 28
