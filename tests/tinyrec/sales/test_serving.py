"""The routes of real servers, also while Redis or the database is away."""

import time
from urllib.parse import quote

import pytest

from tests.processes import eventually, frozen, run, serving
from tests.slow import on_mariadb_and_postgresql
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY, Sale
from tests.tinyrec.sales.shops import NOON, write_sales

ODD = "a/b ?#%+é"
AS_OF = "2023-11-15T12:00:00Z"
TOP = "/api/v1/shops/s/top"


def fill(url, folder, now):
    sales = [
        Sale("1", now - 60, "s", "b", 2),
        Sale("2", now - 60, "s", "a", 2),
        Sale("3", now - 2 * DAY, "s", "b", 5),
        Sale("4", now - 60, ODD, ODD, 9),
        Sale("5", now + 3600, "s", "later", 99),
    ]
    shops.load(url, write_sales(folder / "sales.csv", sales))
    shops.catalog(url, folder, {"a": ["x"], "b": ["x", ODD], ODD: [ODD]}, {"x": ["t"], ODD: ["t"]})


def sell(url, folder, item, quantity):
    sale = Sale(item, int(time.time()) - 1, "s", item, quantity)
    shops.load(url, write_sales(folder / "more.csv", [sale]))


def itemids(server, path=TOP):
    status, reply = server.get(path)
    return [entry["itemid"] for entry in reply["items"]] if status == 200 else status


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    fill(f"sqlite:///{folder}/tinyrec-data/state.db", folder, NOON)
    before = (folder / "tinyrec-data/state.db").read_bytes()
    options = ["--now=2023-11-15 20:00", "--timezone=Asia/Singapore", "--retain=30"]
    with serving(folder, "mixer", *options) as server:
        yield server
    assert (folder / "tinyrec-data/state.db").read_bytes() == before


def entry(rank, itemid, sold):
    return {"rank": rank, "itemid": itemid, "sold": sold}


def sold(day, week, *ranks):
    places = [{"category": name, "rank": rank, "label": name} for name, rank in ranks]
    return {"day": day, "week": week, "month": week, "lifetime": week, "ranks": places}


def child(category, children):
    return {"category": category, "label": category, "children": children}


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("shops/s/top", {"items": [entry(1, "a", 2), entry(2, "b", 2)], "as_of": AS_OF}),
        ("shops/s/top?limit=1", {"items": [entry(1, "a", 2)], "as_of": AS_OF}),
        ("shops/ODD/top", {"items": [entry(1, ODD, 9)], "as_of": AS_OF}),
        ("shops/S/top", {"items": [], "as_of": AS_OF}),
        (
            "categories/t/rank?offset=1&limit=1",
            {"items": [entry(2, "b", 7)], "as_of": AS_OF, "total": 3},
        ),
        (f"categories/ODD/rank?offset={10**25}", {"items": [], "as_of": AS_OF, "total": 2}),
        ("categories/nowhere/rank", {"items": [], "as_of": AS_OF, "total": 0}),
        ("categories?parent=", {"categories": [child("t", 2)], "total": 1}),
        ("categories?parent=t&offset=1", {"categories": [child("x", 0)], "total": 2}),
        ("items/ODD/sales", sold(9, 9, ("t", 1), (ODD, 1))),
        ("items/a/sales?shopid=ODD", sold(0, 0, ("t", 3), ("x", 2))),
        ("items/later/sales", sold(0, 0)),
    ],
)
def test_replies(pinned, path, reply):
    assert pinned.get(f"/api/v1/{path.replace('ODD', quote(ODD, safe=''))}") == (200, reply)


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("shops/s/top?limit=0", 400, "limit"),
        ("shops/s/top?limit=10001", 400, "at most 10000"),
        ("categories/t/rank?offset=-1", 400, "offset"),
        (f"shops/{'x' * 129}/top", 400, "shopid"),
        ("items/%FF/sales", 400, "itemid"),
        ("shops//top", 404, "routes"),
        ("shops/top", 404, "routes"),
    ],
)
def test_a_bad_request_is_refused(pinned, path, status, named):
    found, reply = pinned.get(f"/api/v1/{path}")
    assert found == status
    assert named in reply["error"]["message"]


def test_metrics_name_the_route_and_never_the_id(pinned):
    pinned.get(TOP)
    assert pinned.metric("tinyrec_http_request_seconds_count", route="/api/v1/shops/{shopid}/top")


def test_a_server_picks_up_a_new_database_and_one_restored_in_its_place(tmp_path, tinyrec):
    url = f"sqlite:///{tmp_path}/tinyrec-data/state.db"
    with serving(tmp_path, "mixer") as server:
        assert server.get(TOP)[1]["error"]["code"] == "not_built"
        assert not (tmp_path / "tinyrec-data/state.db").exists()
        sell(url, tmp_path, "first", 1)
        eventually(lambda: itemids(server) == ["first"])
        assert "sales catalog" in server.get("/api/v1/categories")[1]["error"]["message"]
        as_of = server.get(TOP)[1]["as_of"]
        eventually(lambda: server.get(TOP)[1]["as_of"] > as_of)
        sell(other := f"sqlite:///{tmp_path}/other.db", tmp_path, "other", 1)
        tinyrec("database", "backup", "copy", f"--database={other}")
        (tmp_path / "tinyrec-data").rename(tmp_path / "old")
        tinyrec("database", "restore", "copy")
        eventually(lambda: itemids(server) == ["other"])


@pytest.mark.servers
def test_the_answers_outlast_every_fault_of_redis(tmp_path, tinyrec, redis_server):
    url, options = f"sqlite:///{tmp_path}/tinyrec-data/state.db", [f"--redis={redis_server.url}"]
    fill(url, tmp_path, int(time.time()))
    expected = ["a", "b"]

    def is_from_redis():
        before = server.metric("tinyrec_sales_rank_reads_total", source="redis")
        assert itemids(server) == expected
        assert itemids(server, "/api/v1/categories/t/rank") == [ODD, "b", "a"]
        return server.metric("tinyrec_sales_rank_reads_total", source="redis") == before + 2

    def wait_for_every_worker():
        for _ in range(2):  # the first reading to end may have begun before the sale
            now = time.time()
            eventually(lambda now=now: server.metric("tinyrec_sales_read_timestamp_seconds") > now)

    def lead(item):
        expected.insert(0, item)
        sell(url, tmp_path, item, len(expected))
        wait_for_every_worker()
        assert itemids(server) == expected

    with serving(tmp_path, "mixer", "--workers=2", *options) as server:
        eventually(is_from_redis)
        redis_server.call("SAVE")
        redis_server.call("RENAME", *redis_server.call("KEYS", "*:shop:s"), "evicted")
        assert not is_from_redis()
        lead("after an eviction")
        eventually(is_from_redis)
        with redis_server.away():  # it returns with the snapshot, which is out of date
            lead("while it is away")
            assert not is_from_redis()
            assert "Check --redis" in tinyrec("doctor", *options).stdout
        eventually(is_from_redis)
        assert redis_server.call("EXISTS", "evicted") == 0
        redis_server.call("FLUSHALL")
        eventually(is_from_redis)
        with frozen(redis_server.process):
            lead("while it is frozen")
        eventually(is_from_redis)
        assert "sorted sets" in tinyrec("sales", "verify", *options).stdout
        redis_server.call("ZADD", *redis_server.call("KEYS", "*:shop:s"), -99, "forged")
        assert "forged" in tinyrec("sales", "verify", *options, status=1).stdout
        assert all(redis_server.call("TTL", key) > 0 for key in redis_server.call("KEYS", "*"))
        assert "s3cr" not in server.output


@on_mariadb_and_postgresql
def test_with_the_database_away_the_last_ranks_stay_and_say_how_old_they_are(
    tmp_path, any_sql_server
):
    fill(url := any_sql_server.new_database(), tmp_path, int(time.time()))
    with serving(tmp_path, f"--database={url}") as server:
        with any_sql_server.away():
            eventually(lambda: "cannot read sales" in server.output)
            last = server.get(TOP)
            with serving(tmp_path, f"--database={url}") as late:
                assert late.get(TOP)[1]["error"]["code"] == "unavailable"
                assert "database" in late.get("/readyz")[1]["error"]["message"]
            assert (server.get(TOP), server.get("/readyz")[0]) == (last, 200)
            assert "database" in run(tmp_path, "doctor", f"--database={url}", status=1).stdout
        sell(url, tmp_path, "after", 9)
        eventually(lambda: itemids(server) == ["after", "a", "b"])
        assert "s3cr" not in server.output


@pytest.mark.parametrize(
    "option",
    [
        "--database=mysql://me:secret/x@host/db",
        "--database=oracle://me:secret@host/db",
        "--redis=redis://:secret/x@host",
        "--redis=redis://:secret@host?colour=red",
        "--now=yesterday",
    ],
)
def test_a_wrong_option_is_named_and_no_password_is(tinyrec, option):
    message = tinyrec("serve", option, status=2).stderr
    assert option.partition("=")[0] in message
    assert "secret" not in message
