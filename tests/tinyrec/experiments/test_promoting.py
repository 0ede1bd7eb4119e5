"""What an experiment may start with, and what a promotion gives its slot."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.processes import eventually, serving
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale

TOKEN = "a-token-for-these-tests"
RELEASED = Path(__file__).parents[1] / "storage/database/released/version-4/state.db"


@pytest.fixture
def slot(tinyrec):
    """Its options, after setting those that are given."""
    return lambda *options: json.loads(tinyrec("slots", "set", "home", *options, "--json").stdout)


def start(tinyrec, *variants, name="x", status=0):
    options = (f"--variant={variant}" for variant in variants)
    return tinyrec("experiments", "start", name, "--slot=home", *options, status=status).stderr


def test_the_commands_refuse_a_strategy_that_is_not_built(tinyrec, slot, example_log, tmp_path):
    before = slot()
    assert "Run `tinyrec build`" in start(tinyrec, "a", "b:strategy=session", status=2)
    tinyrec("build", example_log, "--strategies=degree")
    for options, advice in [
        ("strategy=session", "with session among its --strategies"),
        ("fill=true", "with popular among its --strategies"),
        ("strategy=bestsellers", "Run `tinyrec sales load`"),
    ]:
        assert advice in start(tinyrec, "a", f"b:{options}", status=2)

    tinyrec("build", example_log)
    sales = shops.write_sales(tmp_path / "sales.csv", [Sale("1", shops.NOON, "3", "A", 1)])
    tinyrec("sales", "load", sales)
    start(tinyrec, "a", "b:strategy=session", "c:strategy=bestsellers")
    tinyrec("rollback")
    refusal = tinyrec("experiments", "stop", "x", "--promote=b", status=2).stderr
    assert "the variant b needs session, which is not built" in refusal
    [listed] = json.loads(tinyrec("experiments", "list", "--json").stdout)["experiments"]
    assert (listed["stopped_at"], slot()) == (None, before)
    tinyrec("experiments", "stop", "x", "--promote=c")
    assert slot() == before | {"strategy": "bestsellers"}


def test_the_admin_routes_refuse_a_strategy_that_is_not_built(tinyrec, slot, example_log, tmp_path):
    before = slot()
    with serving(tmp_path, "--deadline=20", env={"TINYREC_ADMIN_TOKEN": TOKEN}) as server:
        post = partial(server.send, "POST", headers={"Authorization": f"Bearer {TOKEN}"})

        def begin(strategy):
            variants = [{"name": "a"}, {"name": "b", "options": {"strategy": strategy}}]
            return post(
                "/admin/v1/experiments", {"name": "x", "slot": "home", "variants": variants}
            )

        def refusal(status, reply):
            assert status == 400, reply
            return reply["error"]["message"]

        def wait_for(status, **query):
            eventually(lambda: server.ask(shopid=3, itemid="A", **query)[0] == status)

        assert "run `tinyrec build`" in refusal(*begin("session"))
        tinyrec("build", example_log, "--strategies=degree")
        eventually(lambda: "without session; run `tinyrec build`" in refusal(*begin("session")))
        assert "Run `tinyrec sales load`" in refusal(*begin("bestsellers"))
        tinyrec("build", example_log)
        wait_for(200, strategy="session")
        assert begin("session")[0] == 200
        tinyrec("rollback")
        wait_for(503, strategy="session")
        assert "b needs session" in refusal(*post("/admin/v1/experiments/x/stop", {"promote": "b"}))
        assert post("/admin/v1/experiments/x/stop", {})[0] == 200
    assert slot() == before


def test_a_late_promotion_changes_only_what_was_tested(tinyrec, slot):
    slot("--limit=6")
    start(tinyrec, "a", "b:min_degree=2")
    tinyrec("experiments", "stop", "x")
    since = slot("--limit=12", "--no-details", "--min-degree=5", "--off")
    for variant, min_degree in [("b", 2), ("a", 1)]:
        tinyrec("experiments", "stop", "x", f"--promote={variant}")
        assert slot() == since | {"min_degree": min_degree}


def test_a_promotion_at_the_stop_gives_all_that_the_variant_served(tinyrec, slot):
    before = slot()
    start(tinyrec, "a:limit=4", "b:limit=4,min_degree=2")
    tinyrec("experiments", "stop", "x", "--promote=b")
    assert slot() == before | {"limit": 4, "min_degree": 2}


def test_a_late_promotion_of_a_released_experiment_changes_only_what_was_tested(
    tinyrec, example_log
):
    tinyrec("database", "restore", RELEASED)
    since = json.loads(tinyrec("slots", "set", "old", "--limit=7", "--json").stdout)
    tinyrec("build", example_log)
    tinyrec("experiments", "stop", "done", "--promote=a")
    found = json.loads(tinyrec("slots", "set", "old", "--json").stdout)
    assert found == since | {"strategy": "degree", "fill": False} != since


def test_the_doctor_names_a_slot_whose_strategy_a_later_build_left_out(tmp_path, tinyrec):
    (tmp_path / "log.csv").write_text("user,item,time\n1,A,1700000000\n1,B,1700000001\n")
    tinyrec("build", "log.csv")
    tinyrec("slots", "set", "home")
    tinyrec(
        "experiments", "start", "x", "--slot=home", "--variant=a", "--variant=b:strategy=session"
    )
    tinyrec("doctor")
    tinyrec("build", "log.csv", "--strategies=degree")
    assert "session is not built, and is needed by home" in tinyrec("doctor", status=1).stdout
