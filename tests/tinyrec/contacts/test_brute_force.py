"""The job and the routes together give what the specification, followed slowly, gives."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbase_schema.contacts import ID_LIMIT, PAGE_BYTES, page_key
from mapreduce.contacts import block_files, rounds
from mapreduce.contacts.channels import OFFERS
from tests.tinyrec.contacts.brute_force import BruteForce
from tests.tinyrec.contacts.streams import (
    USERS,
    as_text,
    dense_stream,
    queries,
    tweet,
    write_stream,
)
from tests.tinyrec.contacts.system import ask, build, stored_pages
from tinyrec.contacts import ranks
from tinyrec.contacts.scores import count_phrase


@settings(max_examples=60)
@given(
    seed=st.integers(),
    tweets=st.sampled_from([12, 40, 200]),
    block_bytes=st.sampled_from([6000, 1 << 20]),
    page_bytes=st.sampled_from([64, 500, PAGE_BYTES]),
    excluded=st.sampled_from([(), ("zipcode", "i̇z")]),
    exclude_top=st.sampled_from([0, 1, 3]),
)
def test_dense_graphs(
    tmp_path, store_url, monkeypatch, seed, tweets, block_bytes, page_bytes, excluded, exclude_top
):
    for module in (rounds, ranks):
        monkeypatch.setattr(module, "PAGE_BYTES", page_bytes)
    records = [tweet(0, 7), *dense_stream(seed, tweets)]
    cut = random.Random(seed).randrange(len(records))
    files = write_stream(tmp_path / "b", records[cut:]), write_stream(tmp_path / "a", records[:cut])
    settings = {"excluded": excluded, "exclude_top": exclude_top}
    summary = build(store_url, *files, block_bytes=block_bytes, **settings)

    expected, asked = BruteForce(as_text(records), **settings), queries(seed, 30)
    assert ask(store_url, asked) == [expected.q2(**query) for query in asked]
    assert list(map(json.loads, ask(store_url, asked, "/api/v1/contacts"))) == [
        {"contacts": expected.contacts(**query)} for query in asked
    ]
    pairs = {frozenset([a, b]) for a, others in expected.between.items() for b in others}
    assert (summary.tweets, summary.users) == (len(expected.tweets), len(expected.between))
    assert (summary.pairs, summary.most_used) == (
        len(pairs),
        dict(expected.most_used[:exclude_top]),
    )
    unreadable = sum(finding.count for finding in summary.unreadable.values())
    assert summary.tweets + sum(summary.left_out.values()) + unreadable == len(records)


def test_the_rows_do_not_depend_on_the_memory(tmp_path, store_url):
    path = write_stream(tmp_path / "tweets", dense_stream(1, 9000, [*USERS, *range(100, 400)]))
    build(store_url, path)
    rows = stored_pages(store_url)
    build(store_url, path, block_bytes=100_000)
    assert stored_pages(store_url) == rows


def test_a_celebrity_is_cut_into_pages_and_sends_no_hashtags(tmp_path, store_url, monkeypatch):
    fans, star = 5000, 1
    records = [tweet(n, n, "wow " * 250, [f"t{n % 50}"], reply=star) for n in range(2, fans + 2)]
    records.append(tweet(1, star, hashtags=[f"t{n % 1000}" for n in range(10_000)]))
    offers, texts = [], []
    send, read_texts = block_files.Spill.send, rounds.Inbox.texts

    def counted_send(spill, channel, block):
        offers.append(len(block) * (channel is OFFERS))
        send(spill, channel, block)

    def measured_texts(inbox, channel, rows):
        texts.append((found := read_texts(inbox, channel, rows)).nbytes)
        return found

    monkeypatch.setattr(block_files.Spill, "send", counted_send)
    monkeypatch.setattr(rounds.Inbox, "texts", measured_texts)
    summary = build(store_url, write_stream(tmp_path / "tweets", records), block_bytes=1 << 19)
    assert (summary.most_contacts.user_id, summary.most_contacts.contacts) == ("1", fans)
    assert sum(offers) == fans
    assert max(texts) < 1 << 20

    rows = stored_pages(store_url)
    assert (max(map(len, rows.values())), len(rows)) == (PAGE_BYTES, fans + 20)
    query = {"user_id": "1", "type": "both", "phrase": "w w", "hashtag": "T7"}
    assert ask(store_url, [query] * 3) == [BruteForce(as_text(records)).q2(**query)] * 3


@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_contacts_that_end_where_a_page_does(tmp_path, store_url, spare):
    def first_page(length):
        records = [tweet(1, 1, "x" * length, reply=2)]
        build(store_url, write_stream(tmp_path / "tweets", records))
        return records, stored_pages(store_url)[page_key(2, 0)]

    records, page = first_page(2 * PAGE_BYTES + spare - len(first_page(1)[1]) + 1)
    query = {"user_id": "2", "type": "reply", "phrase": "xx", "hashtag": "tag"}
    assert len(page) == PAGE_BYTES
    assert ask(store_url, [query]) == [BruteForce(as_text(records)).q2(**query)]


@given(st.text("abé", max_size=12), st.text("abé", min_size=1, max_size=4))
def test_a_phrase_is_counted_at_every_place(text, phrase):
    expected = sum(text.startswith(phrase, at) for at in range(len(text)))
    assert count_phrase(text.encode(), phrase.encode()) == expected


@given(st.lists(st.tuples(st.integers(0, ID_LIMIT - 1), st.integers(0, 999_999)), min_size=1))
def test_the_job_writes_the_keys_that_servers_read(pairs):
    users, numbers = (np.array(column, np.uint64) for column in zip(*pairs, strict=True))
    assert rounds.page_keys(users, numbers).to_pylist() == [page_key(*pair) for pair in pairs]
