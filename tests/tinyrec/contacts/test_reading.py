"""Streams as they really come."""

import bz2
import gzip
import json
from datetime import datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tinyrec.contacts.streams import as_text, dense_stream, tweet, user, write_stream
from tests.tinyrec.contacts.system import build, contacts, stored_pages
from tinyrec.readers.errors import InputError
from tinyrec.readers.tweet_records import read_times
from tinyrec.readers.tweets import read_hashtags

GOOD = tweet(1, 1, reply=2)
FORMS = {
    "tweets.gz": lambda text: (
        gzip.compress(text.encode()[:999]) + gzip.compress(text.encode()[999:])
    ),
    "tweets.bz2": lambda text: bz2.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "keep-alives": lambda text: text.replace("\n", "\r\n\r\n \n").encode(),
    "joined with cat": lambda text: text.replace("\n", "\n\ufeff").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "not escaped": lambda text: (
        text.replace("\\ud83d\\ude00", "😀")
        .replace("\\ud83d", "\ud83d")
        .encode(errors="surrogatepass")
    ),
}


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_in_another_form_gives_the_same_rows(tmp_path, store_url, name):
    records = dense_stream(seed=2)
    clean = build(store_url, write_stream(tmp_path / "clean", records))
    rows = stored_pages(store_url)
    (tmp_path / name).write_bytes(FORMS[name](as_text(records)))
    summary = build(store_url, tmp_path / name)
    assert (summary.records, summary.left_out) == (clean.records, clean.left_out)
    assert stored_pages(store_url) == rows


def test_what_the_specification_filters_is_counted_and_is_not_bad(tmp_path, store_url):
    other = tweet(2, 3, reply=4)
    filtered = {
        "delete notice": [{"delete": {"status": {"id": 1, "user_id": 1}}}] * 50,
        "no id": [
            without(other, "id", "id_str"),
            other | {"id": None, "id_str": None},
            {"limit": 1},
        ],
        "no user id": [without(other, "user"), other | {"user": {"id": None, "name": "x"}}],
        "no created_at": [without(other, "created_at"), other | {"created_at": None}],
        "no text": [without(other, "text"), other | {"text": None}, other | {"text": ""}],
        "no hashtags": [
            without(other, "entities"),
            *(
                other | {"entities": none}
                for none in (None, {}, {"hashtags": None}, {"hashtags": []})
            ),
        ],
        "language not in --languages": [without(other, "lang"), other | {"lang": "id"}],
        "duplicate": [GOOD, other | {"id_str": "1"}],
    }
    broken = ['[{"id": 1}]', "12", "null", "{", "{}{}", '{"x": NaN}', '{"x":' + "[" * 100_000]
    records = [*broken, GOOD, *(record for some in filtered.values() for record in some)]
    path = write_stream(tmp_path / "tweets", [broken[0], other | {"lang": "de"}, *records[1:]])
    summary = build(store_url, path)
    counts = {reason: len(some) + ("language" in reason) for reason, some in filtered.items()}
    assert (summary.tweets, summary.left_out, summary.bad) == (1, counts, {})
    [unreadable] = summary.unreadable.values()
    assert (unreadable.count, [e.line for e in unreadable.examples]) == (len(broken), [1, 3, 4])
    assert contacts(store_url, 3) == {}


def test_ids_keep_every_digit_however_they_are_written(tmp_path, store_url):
    big = 2**64 - 1
    records = [
        tweet(1, {"id_str": str(big)}, reply=7) | {"id": None, "in_reply_to_user_id": None},
        tweet(2, {"id": float(big), "id_str": str(big - 1)}, reply=7),
        tweet(3, {"id": "5"}, reply=7.0) | {"in_reply_to_user_id_str": None},
        tweet(0, {"id": 0}, retweet={"id_str": 7}),
    ]
    build(store_url, write_stream(tmp_path / "tweets", records))
    assert list(contacts(store_url, 7)) == [big, big - 1, 5, 0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"id_str": None, "id": 1.5e18}, "tweet's id is not a whole number"),
        ({"id_str": "-5"}, "tweet's id is not a whole number"),
        ({"user": user(2**64)}, "user's id is not a whole number"),
        ({"in_reply_to_user_id_str": "-1"}, "contact's id is not a whole number"),
        ({"id_str": "abc"}, "wrong type"),
        ({"text": 5}, "wrong type"),
        ({"entities": {"hashtags": ["bare"]}}, "wrong type"),
        ({"created_at": "Wed Feb 30 20:19:24 +0000 2018"}, "created_at is neither"),
        ({"created_at": ""}, "created_at is neither"),
        ({"text": "x" * (5 << 20)}, "longer than 4 MiB"),
    ],
)
def test_a_bad_record_is_named_and_too_many_fail_the_build(tmp_path, store_url, change, reason):
    good = [tweet(n, 1, reply=2) for n in range(10, 40)]
    summary = build(store_url, write_stream(tmp_path / "few", [*good, GOOD | change, GOOD]))
    [(found, finding)] = summary.bad.items()
    assert reason in found
    assert (finding.examples[0].line, summary.tweets) == (31, 31)
    with pytest.raises(InputError, match=rf"(?s)1 of 2 records .*{reason}.*many:2"):
        build(store_url, write_stream(tmp_path / "many", [GOOD, GOOD | change]))
    assert contacts(store_url, 1)[2]["replies"] == 31


def test_a_stream_whose_only_hashtag_is_empty(tmp_path, store_url):
    records = [tweet(1, 1, hashtags=[""], reply=2), tweet(2, 2, hashtags=["", ""])]
    build(store_url, write_stream(tmp_path / "tweets", records))
    found = contacts(store_url, 1, phrase="text")[2]
    assert (found["same_tag_count"], found["phrase_matches"]) == (3, 1)


def test_odd_retweets_are_used_and_pointed_out(tmp_path, store_url):
    records = [tweet(1, 1, reply=2, retweet=3), tweet(2, 1, reply=4, retweeted_status={})]
    summary = build(store_url, write_stream(tmp_path / "tweets", records))
    assert [finding.count for finding in summary.doubts.values()] == [2, 1]
    assert (summary.tweets, list(contacts(store_url, 1))) == (2, [3])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no records"),
        (b"user,item\n1,2\n", "2  not a JSON object"),
        (as_text([GOOD | {"lang": "id"}]).encode(), "1  language not in --languages"),
        (as_text([{"data": GOOD}]).encode(), "1  no id\nEach line must be a tweet of .* v1.1"),
        (json.dumps([GOOD | {"lang": "id"}] * 2).encode(), "2  language not in"),
        (json.dumps([GOOD | {"lang": "id"}] * 3, indent=1).encode(), "3  language not in"),
        (as_text([GOOD]).encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_input_with_no_tweet_says_why(tmp_path, store_url, content, cause):
    (tmp_path / "tweets").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        build(store_url, tmp_path / "tweets")


@given(st.lists(st.tuples(st.integers(86_400, 4 * 10**9), st.integers(-48, 48)), min_size=1))
def test_times_are_read_in_any_zone_and_beside_iso_ones(moments):
    dates = [datetime.fromtimestamp(s, timezone(timedelta(minutes=15 * q))) for s, q in moments]
    written = [f"{date:%a %b %d %H:%M:%S %z %Y}" for date in dates]
    expected = [seconds * 10**6 for seconds, _ in moments]
    assert read_times(pa.array(written)).values.to_pylist() == expected
    mixed = pa.array([dates[0].isoformat(), *written[1:]])
    assert read_times(mixed).values.to_pylist() == expected


def test_a_list_of_hashtags_as_people_save_it(tmp_path):
    text = "ZipCode\r\n\r\n #İz \r\n\uff03雲\rtwo words\n"
    (tmp_path / "list.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    hashtags, report = read_hashtags(str(tmp_path / "list.gz"))
    assert hashtags == ["i̇z", "two words", "zipcode", "雲"]
    assert [example.line for found in report.doubts.values() for example in found.examples] == [5]
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        (tmp_path / "list").write_text("café" if "cp" in encoding else "cafe", encoding)
        with pytest.raises(InputError, match="UTF-8"):
            read_hashtags(str(tmp_path / "list"))
