"""A source is one file. This adds the manual's to a copy of the mixer, and looks for it."""

import json
import re
import shutil
from pathlib import Path

import pytest

import mixer
from tests.jobs import build_into
from tests.logs import dense_log, write_tracking_log
from tests.processes import run, serving

MANUAL = Path(__file__).parents[2] / "docs/architecture.md"
LOG = dense_log(seed=1, clicks=400)
PICKED = sorted({(click.shop, click.item) for click in LOG})[:2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new-source")
    copy = shutil.copytree(Path(mixer.__file__).parent, folder / "source/mixer")
    shopids, itemids = zip(*PICKED, strict=True)
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    example = example.replace('["3", "3"]', repr(shopids)).replace('["A", "B"]', repr(itemids))
    (copy / "sources/staff.py").write_text(example)
    build_into(f"sqlite:///{folder}/tinyrec-data/store.db", write_tracking_log(folder / "log", LOG))
    return folder


@pytest.fixture(scope="module")
def env(folder):
    return {"PYTHONPATH": str(folder / "source")}


@pytest.fixture(scope="module")
def server(folder, env):
    run(folder, "slots", "set", "window", "--strategy=staff", "--limit=3", "--fill", env=env)
    with serving(folder, "--deadline=20", env=env) as running:
        yield running


def _listed(items):
    return [(item["shopid"], item["itemid"]) for item in items]


def test_it_answers_a_request(server):
    items = server.recommend(strategy="staff")["items"]
    assert (_listed(items), {item["source"] for item in items}) == (PICKED, {"picked"})


def test_a_slot_has_it_from_the_command_line_or_the_console(server):
    reply = server.recommend(slot="window")
    assert [item["source"] for item in reply["items"]] == ["picked", "picked", "popular"]
    assert reply["tracking"]["strategy"] == "staff"
    assert server.send("PUT", "/admin/v1/slots/door", {"strategy": "staff"})[0] == 200
    assert _listed(server.recommend(slot="door")["items"]) == PICKED
    status, refused = server.send("PUT", "/admin/v1/slots/door", {"strategy": "stuff"})
    assert (status, ", staff" in refused["error"]["message"]) == (400, True)
    table = server.request("/console/strategies.js")[1].decode()
    assert ('"staff":' in table, '"Staff picks"' in table) == (True, True)


def test_it_is_explained_in_its_own_words(server):
    reply = server.recommend(strategy="staff", explain="true")
    assert reply["items"][0]["reason"] == "The staff gave it 5 stars."
    assert reply["notes"] == ["The staff picked no more."]
    assert server.get("/admin/v1/trace?strategy=staff")[1]["lists"].keys() == {"picked"}


def test_openapi_names_it(server):
    document = server.get("/openapi.json")[1]
    parameters = document["paths"]["/api/v1/recommend"]["get"]["parameters"]
    [strategy] = (one for one in parameters if one["name"] == "strategy")
    assert "staff" in strategy["schema"]["enum"]
    assert "staff" in document["components"]["schemas"]["StrategyName"]["enum"]
    assert "picked" in document["components"]["schemas"]["SourceName"]["enum"]


def test_evaluate_scores_it_beside_the_others(folder, env):
    done = run(
        folder, "evaluate", "log", "--task=next-click", "--json", "--lists=lists.jsonl", env=env
    )
    assert json.loads(done.stdout)["strategies"].keys() >= {"degree", "staff"}
    lists = map(json.loads, (folder / "lists.jsonl").read_text().splitlines())
    assert {tuple(_listed(one["items"])) for one in lists if one["strategy"] == "staff"} == {
        tuple(PICKED)
    }
