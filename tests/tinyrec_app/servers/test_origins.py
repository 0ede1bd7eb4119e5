"""Sites that are allowed in the console, and those that are refused."""

import itertools
import json
import random
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.processes import Client, eventually, free_port, serving
from tests.tinyrec.sales.shops import opened
from tinyrec.serving.errors import ServiceError
from tinyrec.storage.database.backup import back_up, restore, start_afresh
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate
from tinyrec_app.servers.allowed_origins import (
    ALLOWED_ORIGINS,
    AllowedOrigins,
    StoredOrigins,
    origin_of,
)
from tinyrec_app.servers.credentials import SecretFiles, policy_of, with_credentials
from tinyrec_app.servers.options import ServeOptions
from tinyrec_app.servers.refused_origins import (
    KEPT_SECONDS,
    MOST_KEPT,
    REFUSED_ORIGINS,
    RefusedOrigin,
    RefusedOrigins,
    merged,
)

SHOP = "https://shop.example"
FROM_SHOP = {"Origin": SHOP}
VIEW = json.dumps([{"type": "view", "visitorid": "v"}]).encode()
RELEASED = Path(__file__).with_name("released")
REPORTS = "/api/v1/reports/live"
BARE = ("--event-workers=0", "--rebuild-every=never")


@pytest.mark.parametrize(
    ("pasted", "origin"),
    [
        (" Shop.Example/ ", SHOP),
        ("HTTPS://shop.example:443/products/tent?next=http://a.b#top", SHOP),
        ("shop.example/cart?next=http://a.b", SHOP),
        ("//shop.example", SHOP),
        ("https://me:secret@shop.example/", SHOP),
        ("shop.example:8443", f"{SHOP}:8443"),
        ("http://shop.example:80", "http://shop.example"),
        ("localhost:3000/", "http://localhost:3000"),
        ("[::1]:3000", "http://[::1]:3000"),
        ("bücher.example", "https://xn--bcher-kva.example"),
        ("capacitor://localhost", "capacitor://localhost"),
    ],
)
def test_an_address_as_people_paste_it_gives_its_origin(pasted, origin):
    assert origin_of(pasted) == origin == origin_of(origin)


@pytest.mark.parametrize(
    "pasted",
    [
        *("", "*", "null", "shop", "*.shop.example", "a.example, b.example", "me@shop.example"),
        *("https://", "shop.example:99999", "file:///shop.html", "<b>.example", "a." * 200 + "b"),
    ],
)
def test_what_is_not_one_site_is_refused(pasted):
    with pytest.raises(ServiceError, match="not the address of one site"):
        origin_of(pasted)


def test_a_stored_origin_gives_the_policy_of_the_flag_under_every_other_setting(tmp_path):
    files, stored = SecretFiles(folder=tmp_path), StoredOrigins((SHOP,), has_let_pages_in=True)
    settings = {
        "host": ["127.0.0.1", "10.0.0.1"],
        "api_keys": [(), ("page",)],
        "server_keys": [(), ("server",)],
        "admin_token": ["", "token"],
        "trusts_network": [False, True],
    }
    for values in itertools.product(*settings.values()):
        given = ServeOptions(store_url="", **dict(zip(settings, values, strict=True)))
        flagged = with_credentials(replace(given, allowed_origins=(SHOP,)), files)[0]
        wanted, options = policy_of(flagged, StoredOrigins()), with_credentials(given, files)[0]
        assert policy_of(options, stored) == wanted, values
        # Neither removing the site nor doubt about the database brings the old trust back.
        for unsure in (StoredOrigins((), has_let_pages_in=True), None):
            policy = policy_of(options, unsure)
            assert replace(policy, is_provisional=False) == replace(wanted, origins=frozenset())


def _origins(url, folder):
    options = ServeOptions(store_url="", database_url=url, rules_copy=str(folder))
    return AllowedOrigins(options, lambda _: None)


def test_mixers_share_the_sites_up_to_a_limit(tmp_path, new_database, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tinyrec_app.servers.allowed_origins.MAX_ORIGINS", most := 2)
    url = new_database()
    one, other = _origins(url, tmp_path / "one"), _origins(url, tmp_path / "other")
    sites = tuple(f"https://{n}.example" for n in range(most))
    for site in (*sites, sites[0]):
        one.add(site)
    with pytest.raises(ServiceError, match="Remove one first"):
        other.add(SHOP)
    assert other.current().origins == sites
    other.remove(sites[0])
    assert one.current().origins == sites[1:]


@pytest.mark.parametrize("way_out", ["restore", "start afresh"])
def test_the_sites_outlast_a_lost_database_until_it_is_replaced(tmp_path, way_out):
    url = f"sqlite:///{tmp_path}/data/state.db"
    with opened(url) as database:
        migrate(database)
        back_up(database, tmp_path / "older", lambda _: lambda _: None)
    (origins := _origins(url, tmp_path)).add(SHOP)
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(DatabaseError, match="missing or empty"):
        origins.add("https://other.example")
    with opened(url) as database:
        if way_out == "restore":
            restore(tmp_path / "older", database, lambda _: lambda _: None)
        else:
            start_afresh(database)
    assert origins.current().origins == ()


def test_the_first_release_s_records_open():
    allowed, refused = ((RELEASED / f"{n}_origins-1").read_bytes() for n in ("allowed", "refused"))
    assert ALLOWED_ORIGINS.unpack([allowed]) == [StoredOrigins((SHOP,), True)]
    assert REFUSED_ORIGINS.unpack([refused]) == [RefusedOrigin(SHOP, 3, 1633024800)]


def test_merging_keeps_true_sums_of_the_most_frequent_and_the_latest():
    draw = random.Random(0)
    for size in range(0, 200, 7):
        counts = [
            RefusedOrigin(str(draw.randrange(40)), draw.randint(1, 9), time)
            for time in draw.sample(range(2 * KEPT_SECONDS), size)
        ]
        recent = [one for one in counts if one.last_time > KEPT_SECONDS]
        sums, kept = Counter(), merged(counts, 2 * KEPT_SECONDS)
        for one in recent:
            sums[one.origin] += one.requests
        assert len(kept) == min(len(sums), MOST_KEPT)
        assert all(one.requests == sums[one.origin] for one in kept)
        assert [one.requests for one in kept[:10]] == sorted(sums.values(), reverse=True)[:10]
        latest = sorted(recent, key=lambda one: one.last_time)[-10:]
        assert {one.origin for one in latest} <= {one.origin for one in kept}


def test_refusals_are_bounded_and_shared_and_make_no_database(tmp_path, new_database, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = new_database()
    (elsewhere := tmp_path / "another host").mkdir()
    one, other, far = (RefusedOrigins(parse_url(url), at) for at in (tmp_path, tmp_path, elsewhere))
    for origin in (SHOP, SHOP, "null", "https://<b>", f"https://{'a' * 300}.example"):
        one.count(origin)
    one.write()
    [found] = other.read()
    assert (found.origin, found.requests) == (SHOP, 2)
    assert abs(found.last_time - time.time()) < 60
    assert {path.name for path in tmp_path.iterdir()} == {elsewhere.name, "refused-origins"}
    with opened(url) as database:
        migrate(database)
    for origin in (SHOP, *(f"https://{n}.example" for n in range(5000)), SHOP):
        far.count(origin)
    far.write()
    assert (len(found := one.read()), found[0].origin, found[0].requests) == (MOST_KEPT, SHOP, 4)


def _lets_in(server):
    response, _ = server.stranger.request("/api/v1/recommend", "OPTIONS", FROM_SHOP)
    return response.getheader("Access-Control-Allow-Origin") == SHOP


def _always(condition):
    """Each call makes a new connection, which any worker may take."""
    eventually(lambda: all(condition() for _ in range(20)))


def test_a_site_reaches_every_worker_and_ends_trust_even_once_the_database_is_lost(tmp_path):
    with serving(tmp_path, "mixer", "--workers=2", *BARE) as server:
        assert server.stranger.get(REPORTS)[0] == 200
        assert not any(_lets_in(server) for _ in range(9))
        assert server.stranger.send("POST", "/api/v1/events", VIEW, FROM_SHOP)[0] == 403

        def refused():
            return [
                (r["origin"], r["requests"]) for r in server.get("/admin/v1/setup")[1]["refused"]
            ]

        _always(lambda: refused() == [(SHOP, 10)])
        assert [path.name for path in tmp_path.glob("*/*")] == ["admin-token"]
        assert server.get("/admin/v1/setup")[1]["first_site_ends"] == "trust in everyone"

        key = server.send("POST", "/admin/v1/server-key")[1]["key"]
        assert server.send("POST", "/admin/v1/origins", {"address": "shop.example/a"})[0] == 200
        _always(lambda: _lets_in(server))
        _always(lambda: server.stranger.get(REPORTS)[0] == 401)
        _always(lambda: Client(server.address, key).get(REPORTS)[0] == 200)
        assert server.stranger.send("POST", "/api/v1/events", VIEW, FROM_SHOP)[0] == 202
        assert refused() == []
        assert key not in server.output + json.dumps(server.get("/admin/v1/setup"))
    for file in tmp_path.glob("*/state.db*"):
        file.unlink()
    with serving(tmp_path, "mixer", *BARE) as server:
        assert (_lets_in(server), server.stranger.get(REPORTS)[0]) == (True, 401)
        assert server.server_key == key
        assert "needs no key" not in server.output


@pytest.mark.release
def test_an_api_key_stops_counting_as_the_server_key_for_good(tmp_path):
    with serving(tmp_path, "mixer", "--api-key=public", *BARE) as server:
        page = Client(server.address, "public")
        assert page.get(REPORTS)[0] == 200
        assert server.get("/admin/v1/setup")[1]["first_site_ends"] == "API key as server key"
        server.send("POST", "/admin/v1/origins", {"address": SHOP})
        assert page.get(REPORTS)[0] == 401
        assert server.send("DELETE", f"/admin/v1/origins?origin={SHOP}")[0] == 200
        assert (_lets_in(server), page.get(REPORTS)[0]) == (False, 401)
        key = server.send("POST", "/admin/v1/server-key")[1]["key"]
        assert Client(server.address, key).get(REPORTS)[0] == 200


@pytest.mark.release
def test_with_no_database_and_no_copy_a_stranger_is_told_to_try_again(tmp_path):
    away = f"--database=mysql://me@127.0.0.1:{free_port()}/shop"
    with serving(tmp_path, "mixer", away, *BARE) as server:
        status, reply = server.stranger.get(REPORTS)
        assert (status, "who may do this" in reply["error"]["message"]) == (503, True)
