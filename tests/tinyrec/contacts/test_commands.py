"""The real commands, and a real server."""

import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.processes import eventually, serving
from tests.tinyrec.contacts.brute_force import HEADER, BruteForce
from tests.tinyrec.contacts.streams import as_text, dense_stream, queries, tweet, write_stream
from tests.tinyrec.contacts.system import ask, build, contacts, q2, stored_pages

QUERY = {"user_id": "1", "type": "both", "phrase": "a b", "hashtag": "tag"}
RELEASED = Path(__file__).with_name("released")


def test_requests_on_several_workers(tmp_path, tinyrec):
    records = [*dense_stream(seed=3), tweet(5, 1, "a b+c\td\n\ud83d", reply=2)]
    tinyrec("contacts", "build", write_stream(tmp_path / "tweets", records))
    expected, asked = BruteForce(as_text(records)), queries(3, 100)
    with serving(tmp_path, "--workers=2") as server, ThreadPoolExecutor(8) as pool:
        bodies = pool.map(lambda query: q2(server, **query), asked)
        assert list(bodies) == [expected.q2(**query) for query in asked]
        assert server.metric("tinyrec_cache_lookups_total", service="contacts", result="hit") > 50

        response, body = server.request("/q2?hashtag=x&phrase=a+b%2Bc&type=reply&user_id=2&more=1")
        assert response.headers["Content-Type"] == "text/plain; charset=utf-8"
        assert body.decode() == f"{HEADER}1\tuser1\tabout\ta b+c\td\n\ufffd"
        status, reply = server.get("/api/v1/contacts?hashtag=x&phrase=a+b%2Bc&type=reply&user_id=2")
        assert (status, reply) == (200, {"contacts": expected.contacts("2", "reply", "a b+c", "x")})
        schema = server.get("/openapi.json")[1]["components"]["schemas"]["Contact"]
        assert list(reply["contacts"][0]) == schema["required"] == list(schema["properties"])

        numbers = ["x", "-1", "+1", " 1", "01", "1.0", "\u0661", str(2**64), "9" * 5000]
        malformed = [
            *({name: value for name, value in QUERY.items() if name != gone} for gone in QUERY),
            *(QUERY | {name: ""} for name in QUERY),
            *(QUERY | {"user_id": number} for number in numbers),
            *(QUERY | change for change in ({"type": "Both"}, {"phrase": b"\xfe"})),
            [*QUERY.items(), ("type", "reply")],
        ]
        for query in map(urlencode, malformed):
            response, body = server.request(f"/q2?{query}")
            assert (response.status, body.decode()) == (200, f"{HEADER}INVALID"), query
            assert server.get(f"/api/v1/contacts?{query}")[1]["error"]["code"] == "invalid_argument"
        unknown = urlencode(QUERY | {"user_id": 3})
        assert server.get(f"/api/v1/contacts?{unknown}") == (200, {"contacts": []})


def test_each_data_set_has_its_own_generations(tmp_path, tinyrec, example_log):
    def build_contacts(text):
        tinyrec("contacts", "build", write_stream(tmp_path / "t", [tweet(1, 1, text, reply=2)]))

    def serves(text):
        return server.request(f"/q2?{urlencode(QUERY)}")[1] == f"T,1\n2\t\t\t{text}".encode()

    with serving(tmp_path, "--q2-header=T,1") as server:
        status, reply = server.get(f"/q2?{urlencode(QUERY)}")
        assert (status, reply["error"]["code"]) == (503, "not_built")
        assert "tinyrec contacts build" in reply["error"]["message"]
        build_contacts("first")
        eventually(lambda: serves("first"))
        assert server.get("/readyz")[0] == 200
        checks = json.loads(tinyrec("doctor", "--json").stdout)["checks"]
        assert [(c["status"], c["subject"]) for c in checks] == [
            ("ok", "store"),
            ("ok", "contacts"),
        ]
        assert server.ask(userid=1)[1]["error"]["code"] == "not_built"

        tinyrec("build", example_log)
        clicks = tinyrec("generations", "--json").stdout
        build_contacts("second")
        eventually(lambda: serves("second"))
        assert tinyrec("contacts", "generations").stdout.count("\n") == 3
        tinyrec("contacts", "rollback")
        eventually(lambda: serves("first"))
        assert "tinyrec contacts generations" in tinyrec("contacts", "rollback", status=1).stderr
        assert tinyrec("generations", "--json").stdout == clicks
        assert server.recommend(userid=1)["items"]


def test_q2_needs_the_api_key_and_says_when_its_data_is_unreadable(tmp_path, store_url):
    build(store_url, write_stream(tmp_path / "tweets", [tweet(1, 1, reply=2)]))
    [generation] = tmp_path.glob("tinyrec-data/store.db.contacts.2*")
    content, target = generation.read_bytes(), f"/q2?{urlencode(QUERY)}"
    generation.write_bytes(b"damaged" * 100)
    with serving(tmp_path, "mixer", "--api-key=secret") as server:
        assert server.get(target)[0] == 401
        response, body = server.request(target, headers={"X-API-Key": "secret"})
        assert (response.status, json.loads(body)["error"]["code"]) == (503, "unavailable")
        generation.write_bytes(content)
        eventually(lambda: server.request(target, headers={"X-API-Key": "secret"})[0].status == 200)


def test_the_options_of_a_build(tmp_path, tinyrec, store_url):
    records = [
        tweet(1, 1, hashtags="aaabbbcd", reply=2, lang="id"),
        tweet(2, 2, hashtags="ABCD"),
        tweet(3, 1, hashtags="ddddddd", lang="fr"),
    ]
    path = write_stream(tmp_path / "tweets", records)
    (tmp_path / "popular").write_text("#C\n")
    options = ("--languages=en,id", "--exclude-top=1", "--exclude-hashtags=popular")
    said = tinyrec("contacts", "build", path, *options).stdout
    assert "1  language not in --languages" in said
    assert "4  #a" in said
    assert contacts(store_url, 1)[2]["same_tag_count"] == 6

    assert "lower case" in tinyrec("contacts", "build", path, "--languages=EN", status=2).stderr
    small = write_stream(tmp_path / "small", records[1:2])
    assert "--min-share" in tinyrec("contacts", "build", small, "--min-share=0.6", status=1).stderr
    assert "nobody has a contact" in tinyrec("contacts", "build", small, "--min-share=0").stderr
    assert ask(store_url, [QUERY]) == [f"{HEADER}INVALID".encode()]


@pytest.mark.release
def test_generated_tweets_build_alike_under_mrjob(tmp_path, tinyrec, store_url):
    tinyrec("contacts", "generate", "made-up.gz", "--tweets=1500")
    text = gzip.decompress((tmp_path / "made-up.gz").read_bytes()).decode()
    write_stream(tmp_path / "dense", dense_stream(seed=4))
    results = []
    for runner in ("local", "mrjob-local"):
        options = (f"--runner={runner}", "--exclude-top=2", "--json")
        summary = json.loads(tinyrec("contacts", "build", "made-up.gz", "dense", *options).stdout)
        results.append((summary | {"generation": ""}, stored_pages(store_url)))
    assert results[0] == results[1]
    expected = BruteForce((tmp_path / "dense").read_text() + text, exclude_top=2)
    asked = queries(4, 50, list(expected.between))
    assert ask(store_url, asked) == [expected.q2(**query) for query in asked]


@pytest.mark.parametrize("release", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_contacts_from_any_release_are_still_served(tmp_path, release):
    """Each folder holds a store that one format made of `tweets.jsonl`. Never make them again."""
    store = f"sqlite:///{shutil.copytree(release, tmp_path / 'data')}/store.db"
    expected, asked = BruteForce((RELEASED / "tweets.jsonl").read_text()), queries(5, 100)
    assert ask(store, asked) == [expected.q2(**query) for query in asked]
