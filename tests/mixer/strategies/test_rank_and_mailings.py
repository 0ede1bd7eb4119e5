"""Ordering given items and writing every customer's list, against a real server's plain lists.

They share one shop, since its build takes most of the time.
"""

import csv
import gzip
import io
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.mixer.strategies.customers import LOG, SOLD_OUT, TITLES, USERS, stock
from tests.processes import eventually, frozen, run, serving
from tinyrec.readers.inputs import GivenFiles
from tinyrec_app.mailing.customers import Customers

NOW = f"--now={max(event.time for event in LOG)}"
CHOSEN = sorted({event.item for event in LOG} - {"postage", SOLD_OUT})
GUEST, TRACKED = "a-browser", "signed-in-once"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("customers"))
    run(folder, "slots", "init")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--deadline=4", "--rebuild-every=never", NOW) as server:
        views = [{"visitorid": GUEST}, {"userid": TRACKED}, {"userid": "u1"}]
        views = [view | {"type": "view", "shopid": "s", "itemid": "violin3"} for view in views]
        assert server.send("POST", "/api/v1/events", json.dumps(views))[0] == 202
        eventually(lambda: server.recommend(strategy="recently_viewed", userid=TRACKED)["items"])
        yield server


def _ids(reply):
    return [item["itemid"] for item in reply["items"]]


def _rank(server, items, **more):
    status, reply = server.send("POST", "/api/v1/rank", {"items": [f"s:{i}" for i in items]} | more)
    assert status == 200, reply
    return reply


def _set_slot(server, name, *rules, **options):
    server.send("DELETE", f"/admin/v1/slots/{name}")
    assert server.send("PUT", f"/admin/v1/slots/{name}", options)[0] == 200
    rules = [rule | {"slot": name} for rule in rules]
    assert not rules or server.send("POST", "/admin/v1/rules", {"add": rules})[0] == 200


def test_init_makes_four_slots_that_list_and_changes_none_that_exists(folder, server):
    for slot, query in {"home": {}, "product": {"itemid": "tent0"}, "cart": {}}.items():
        assert len(_ids(server.recommend(slot=slot, shopid="s", **query))) >= 4
    run(folder, "slots", "set", "cart", "--limit=2")
    run(folder, "slots", "remove", "category")
    again = json.loads(run(folder, "slots", "init", "--json").stdout)
    assert (again["made"], [slot["limit"] for slot in again["slots"]]) == (
        ["category"],
        [8, 4, 2, 8],
    )
    eventually(lambda: server.ask(slot="category")[0] == 200)


@pytest.mark.parametrize(
    "who",
    [
        {"userid": "u1"},
        {"userid": "u5", "cart": ["s:tent0"]},
        {"visitorid": GUEST},
        {"recent": ["s:easel1", "s:easel2"]},
        {"visitorid": "stranger"},
    ],
    ids=str,
)
def test_given_items_are_in_the_order_of_for_you(server, who):
    listed = _ids(server.recommend(strategy="for_you", repeats=True, **who))
    listed = [item for item in listed if item in CHOSEN]
    some = random.Random(0).sample(listed, 25)
    reply = _rank(server, some + some[:3], explain=True, **who)
    assert _ids(reply) == [item for item in listed if item in some]
    assert all(item["source"] == "for_you" and item["reason"] for item in reply["items"])
    assert _ids(_rank(server, some, limit=4, offset=3, **who)) == _ids(reply)[3:7]


def test_nothing_is_dropped_and_unknown_items_keep_their_order_at_the_end(server):
    pin = {"kind": "pin", "shopid": "s", "position": 2}
    rules = (
        {"kind": "hide", "itemid": "tent2"},
        pin | {"itemid": "easel5"},
        pin | {"itemid": "tent6"},
    )
    _set_slot(server, "a", *rules, strategy="for_you", limit=2, filter="price < 7")
    late = [{"item": "just-added", "title": "Just added", "price": 1}]
    assert server.send("PUT", "/api/v1/items", json.dumps(late))[0] == 200
    given = ["z", SOLD_OUT, "just-added", "tent2", "violin6", "easel5", "a", "tent1", "tent4", "m"]
    reply = _rank(server, given, slot="a", userid="u0", exclude=["s:tent4"], explain=True)
    assert _ids(reply)[:3] == ["tent1", "easel5", "just-added"]
    assert set(_ids(reply)[3:7]) == {SOLD_OUT, "tent2", "tent4", "violin6"}
    assert _ids(reply)[7:] == ["z", "a", "m"]
    assert [item["source"] for item in reply["items"][:3]] == ["for_you", "pinned", "given"]
    assert (reply["items"][0]["title"], len(reply["notes"])) == (TITLES["tent1"], 4)
    assert _ids(_rank(server, [], userid="u0")) == []


def test_a_boost_or_another_strategy_goes_first(server):
    plain = _ids(_rank(server, CHOSEN, userid="u0"))
    boosted = _ids(_rank(server, CHOSEN, userid="u0", boost=["0:price > 2"]))
    assert boosted == sorted(plain, key=lambda item: int(item[-1]) > 1)
    own = _ids(server.recommend(strategy="buy_again", userid="u0"))
    again = _ids(_rank(server, CHOSEN, userid="u0", strategy="buy_again"))
    assert again == own + [item for item in plain if item not in own]
    newest = _ids(_rank(server, CHOSEN[::3], strategy="new"))
    assert newest == [item for item in reversed(TITLES) if item in CHOSEN[::3]]
    best = _ids(server.recommend(strategy="bestsellers", period="month"))
    sellers = _ids(_rank(server, CHOSEN, strategy="bestsellers", period="month"))
    assert sellers[:10] == [item for item in best if item in CHOSEN][:10]


def test_a_ranking_is_tested_against_the_shop_s_own_order(folder, server):
    variants = "--variant=shop:off", "--variant=personal"
    run(folder, "experiments", "start", "order", "--slot=category", *variants)
    given, orders = [SOLD_OUT, "z", *CHOSEN[:9]], {}

    def ask(visitor):
        return _rank(server, given, slot="category", visitorid=visitor, recent=["s:tent0"])

    eventually(lambda: ask("0")["tracking"]["experiment"])
    for reply in map(ask, map(str, range(40))):
        orders.setdefault(reply["tracking"]["variant"], set()).add(tuple(_ids(reply)))
    assert orders["shop"] == {tuple(given)}
    assert [order[-2:] for order in orders["personal"]] == [(SOLD_OUT, "z")]


def test_many_of_the_longest_rankings_are_answered_at_once(server):
    def ask(n):
        items = [f"{n}-{k:0120}" for k in range(999)]
        reply = _rank(server, [*items, "tent1"], recent=["s:tent0"])
        return reply["degraded"], _ids(reply) == ["tent1", *items]

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(ask, range(24))) == [([], True)] * 24


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "items is missing"),
        ({"items": ["s:a"] * 1001}, "items may have 1000 values"),
        ({"items": ["tent1"]}, "items must be SHOP:ITEM"),
        ({"items": ["s:"]}, "has no item"),
        ({"items": ["s:a"], "cap": ["1:brand"]}, "'cap' is not a parameter"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_ranking_says_what_is_wrong(server, body, words):
    status, reply = server.send("POST", "/api/v1/rank", body)
    assert (status, words in reply["error"]["message"]) == (400, True), reply


@pytest.mark.release
def test_a_category_keeps_its_order_while_the_service_is_down(server):
    with frozen(server.children("recall_user")[0]):
        reply = _rank(server, CHOSEN, userid="u0")
    assert (_ids(reply), reply["degraded"]) == (CHOSEN, ["recall_user"])
    eventually(lambda: not _rank(server, CHOSEN, userid="u0")["degraded"])


def _lists(folder, *options, users="all"):
    written = run(folder, "recommend", f"--users={users}", "--json", "--wide", *options).stdout
    return {row["user"]: row for row in map(json.loads, written.splitlines())}


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "for_you", "filter": "price < 7", "cap": ["2:price"]},
        {"strategy": "buy_again", "boost": ["9:price = 2"]},
        {"strategy": "degree"},
        {"strategy": "bestsellers", "period": "week"},
    ],
    ids=lambda options: options["strategy"],
)
def test_the_file_has_the_server_s_answer_for_every_customer(folder, server, options):
    rules = {"kind": "hide", "itemid": "tent2"}, {"kind": "pin", "shopid": "s", "itemid": "easel5"}
    _set_slot(server, "weekly", *rules, fill=True, limit=6, **options)
    lists = _lists(folder, "--slot=weekly", "--explain", NOW)
    assert list(lists) == [TRACKED, *USERS]
    for user in TRACKED, "u1", *USERS[::7]:
        served = server.recommend(slot="weekly", userid=user, explain=True)["items"]
        assert len(served) == 6
        for rank, (item, row) in enumerate(zip(served, lists[user]["items"], strict=True), 1):
            expected = {"rank": rank, "item": item["itemid"], "shop": item["shopid"]}
            assert row == {name: item.get(name) for name in row} | expected | {"currency": "EUR"}


def test_an_item_goes_to_the_first_so_many_customers_and_lists_stay_full(folder, server):
    _set_slot(server, "weekly", strategy="for_you", fill=True, limit=3)
    lists, counts = _lists(folder, "--slot=weekly", "--max-per-item=20"), Counter()
    assert len(lists) == len(USERS) + 1
    for number, (user, row) in enumerate(lists.items()):
        listed = [item["item"] for item in row["items"]]
        if number % 3 == 0:
            full = [f"s:{item}" for item, count in counts.items() if count == 20]
            assert listed == _ids(server.recommend(slot="weekly", userid=user, exclude=full))
        counts.update(listed)
    assert max(counts.values()) == 20 < Counter(counts.values())[20]


def test_the_csv_is_safe_and_its_links_earn_credit_for_the_mailing(folder, server, tmp_path):
    pins = [{"kind": "pin", "shopid": "s", "itemid": item} for item in ("tent1", "tent0")]
    _set_slot(server, "weekly", *pins, strategy="buy_again", limit=3)
    (users := tmp_path / "users.txt").write_text("u0\n=cmd()\nu0\n")
    command = "recommend", "--slot=weekly", f"--users={users}", "--mailing=week-1"
    output = f"--output={tmp_path}/out.csv.gz"
    assert "as in --site https://shop.example" in run(folder, *command, output, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["users.txt"]
    said = run(folder, *command, output, "--site=https://shop.example").stderr
    assert "Wrote 5 items for 2 customers" in said
    assert "taken for strangers: 1." in said
    assert "exists" in run(folder, *command, output, status=2).stderr

    text = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode()
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))
    assert text.startswith("\ufeffuser,rank,item,shop,title,")
    assert [row["user"] + row["rank"] for row in rows] == [
        "u01",
        "u02",
        "u03",
        "'=cmd()1",
        "'=cmd()2",
    ]
    assert rows[0]["title"] == "'=HYPERLINK(\"x\") Zelt, grün;'@SUM(1)"
    assert rows[0]["picture"] == "https://shop.example/tent1.jpg"
    link = urlsplit(rows[1]["link"])
    assert (link.netloc, link.path, link.fragment) == ("shop.example", "/p/tent0", "top")
    assert parse_qs(link.query) == {
        "size": ["m"],
        "tinyrec_mailing": ["week-1"],
        "tinyrec_strategy": ["buy_again"],
        "tinyrec_shopid": ["s"],
        "tinyrec_itemid": ["tent0"],
    }
    wide = run(folder, "recommend", "--slot=weekly", f"--users={users}", "--wide").stdout
    first, second = csv.DictReader(io.StringIO(wide))
    assert (first["item_2"], second["item_2"], second["source_3"]) == ("tent0", "tent0", "")


def test_a_customer_export_is_read_by_the_column_that_the_orders_use(folder, server, tmp_path):
    (users := tmp_path / "customers.csv").write_text(
        "Customer ID;Email;Accepts Email Marketing\n701;u2;yes\n702;u1;no\n703;;yes\n704;u0;yes\n"
    )
    where = "--where=\"Accepts Email Marketing\" = 'yes'"
    assert list(_lists(folder, "--slot=home", where, users=users)) == ["u2", "u0"]
    by_number = _lists(folder, "--slot=home", where, "--columns=user=Customer ID", users=users)
    assert list(by_number) == ["701", "703", "704"]


def test_an_e_mail_address_matches_in_any_case_and_another_id_does_not(tmp_path):
    (users := tmp_path / "users.csv").write_text("user\nA@Shop.example\na@shop.example\nB@x\nU1\n")
    with closing(Customers(["a@shop.example", "b@x", "B@x", "u1"])) as customers:
        customers.keep_to(GivenFiles([str(users)]))
        assert list(customers.in_blocks(9)) == [["a@shop.example", "B@x", "U1"]]


def test_a_holdout_gets_no_mail_and_a_forgotten_customer_is_not_among_all(folder, server):
    _set_slot(server, "tested", strategy="for_you", fill=True)
    variants = [{"name": "control"}, {"name": "holdout", "options": {"off": True}}]
    design = {"name": "mail", "slot": "tested", "variants": variants}
    assert server.send("POST", "/admin/v1/experiments", design)[0] < 300
    mailed = [user for user in USERS[:40] if server.recommend(slot="tested", userid=user)["items"]]
    run(folder, "people", "forget", mailed.pop())
    lists = _lists(folder, "--slot=tested")
    assert [user for user in USERS[:40] if user in lists] == mailed
    assert {(row["experiment"], row["variant"]) for row in lists.values()} == {("mail", "control")}


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--slot=none"], 1, "no slot"),
        (["--slot=product"], 2, "needs an item"),
        (["--slot=home", "--mailing=a&b"], 2, "cannot name a mailing"),
        (["--slot=home", "--output=week.XLSX"], 2, "cannot write .xlsx"),
        (["--slot=home", "--site=shop.example"], 2, "such as https://"),
        (["--slot=home", "--users=items.csv"], 1, "no column for user"),
        (["--slot=home", "--store=sqlite:///elsewhere/store.db"], 1, "run `tinyrec build`"),
        (["--slot=home", "--output=nowhere/out.csv"], 1, "nowhere/out.csv: No such file"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mailing_that_cannot_be_made_writes_nothing(folder, options, status, words):
    done = run(folder, "recommend", "--users=all", *options, status=status)
    assert (done.stdout, words in done.stderr) == ("", True), done.stderr
