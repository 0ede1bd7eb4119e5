"""What every store must do. A new store is one more entry in `any_store`."""

import random
import threading
from itertools import cycle

import pytest

from hbase_schema.rows import Row, row_key, unpack
from tests.batches import batch_of, row_of
from tests.logs import ITEMS
from tinyrec.storage.stores.errors import NotBuiltError, StoreError
from tinyrec.storage.stores.lifecycle import new_generation
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store

KEY = row_key("k")


@pytest.fixture
def store(any_store):
    return open_store(any_store)


def one(value, key=KEY):
    return row_of(key, [("shop", value.decode(), 1)])


def values(reader, keys):
    return [head and unpack(head)[0].item.encode() for head in reader.heads("t", keys)]


def draft(store, dataset="things", on_wait=lambda: None):
    return new_generation(store, dataset, ["t", "empty"], on_wait)


def publish(store, value=b"v", dataset="things", batches=None, row_format=1):
    with draft(store, dataset) as generation:
        for rows in batches or [[one(value)]]:
            generation.put(batch_of("t", rows))
        return generation.publish(row_format, {"note": "é"}, {})


def live(store, dataset="things"):
    return LiveGeneration(store, dataset, newest_format=1).refresh()


def value(store, dataset="things"):
    return values(live(store, dataset).snapshot.reader, [KEY])[0]


def roll_back(store, to=None):
    store.update_catalog("things", lambda catalog: catalog.rolled_back(to))


def test_a_new_store_is_empty_but_can_answer(store):
    assert store.catalog("things").generations == ()
    assert live(store).can_answer
    with pytest.raises(NotBuiltError):
        value(store)


def test_rows_come_back_whole_and_keys_compare_as_bytes(store):
    rng = random.Random(0)
    names = [*ITEMS, *map(str, range(1000, 6100))]
    sizes = dict(zip(names, cycle([49, 50, 51, *[1] * 20]))) | {"a": 12_000}
    others = [(rng.choice(ITEMS), rng.choice(ITEMS), n // 2) for n in range(12_002, 2, -1)]
    rows = sorted(row_of(row_key(n), [("s", n, 9000), *others[: sizes[n] - 1]]) for n in names)
    batches = [rows[first : first + 300] for first in range(0, len(rows), 300)]
    rng.shuffle(batches)
    publish(store, batches=batches)

    snapshot = live(store).snapshot
    assert snapshot.generation.rows == {"t": len(rows), "empty": 0}
    assert snapshot.generation.summary == {"note": "é"}
    assert [snapshot.reader.row("t", row.key) for row in rows[::20]] == rows[::20]
    assert snapshot.reader.rows("t", [row_key("b"), *(row.key for row in rows)]) == [None, *rows]
    assert sorted(snapshot.reader.keys("t")) == [row.key for row in rows]
    assert list(snapshot.reader.keys("empty")) == []
    asked = [row_key("a "), row_key("b"), b"\0", b"\xff\xff\xff", row_key("A"), row_key("a ")]
    assert values(snapshot.reader, asked) == [b"a ", b"", b"", b"", b"A", b"a "]


def test_opaque_rows_keep_every_byte(store):
    heads = [bytes(range(256)), "\\N\t😀\r\n\\".encode(), b"NULL", b" ", b"\\\n" * (1 << 17)]
    rows = sorted(Row(row_key(f"\\{n}\t\n"), head, b"") for n, head in enumerate(heads))
    with draft(store) as generation:
        generation.put(batch_of("t", rows)._replace(is_opaque=True))
        generation.publish(1, {"note": "😀"}, {})
    snapshot, keys = live(store).snapshot, [row.key for row in rows]
    assert snapshot.reader.heads("t", keys) == [row.head for row in rows]
    assert snapshot.reader.rows("t", keys) == rows
    assert snapshot.generation.summary == {"note": "😀"}


def test_a_generation_replaces_the_one_before_and_leaves_other_data_sets(store):
    publish(store, b"other", dataset="others")
    publish(store, b"old")
    publish(store, batches=[[one(b"new", row_key("new"))]])
    assert (value(store), value(store, "others")) == (b"", b"other")


def test_an_unpublished_draft_is_never_seen_and_leaves_nothing(store):
    first = publish(store, b"old")
    with draft(store) as generation:
        generation.put(batch_of("t", [one(b"new")]))
        assert value(store) == b"old"
    assert (value(store), store.stored_ids("things")) == (b"old", [first])


def test_a_key_put_twice_fails_the_build(store):
    publish(store, b"old")
    with pytest.raises(StoreError):
        publish(store, batches=[[one(b"a")], [one(b"b")]])
    assert value(store) == b"old"


def test_three_generations_are_kept_and_rollback_walks_them(store):
    ids = [publish(store, b"%d" % n) for n in range(5)]
    assert sorted(store.stored_ids("things")) == sorted(ids[2:])
    for expected in (b"3", b"2"):
        roll_back(store)
        assert value(store) == expected
    with pytest.raises(StoreError, match="no earlier generation"):
        roll_back(store)
    roll_back(store, to=ids[4])
    assert value(store) == b"4"


def test_rollback_never_returns_to_a_generation_that_was_rolled_back_from(store):
    publish(store, b"good")
    for _ in range(4):
        publish(store, b"bad")
        roll_back(store)
        assert value(store) == b"good"


def test_a_follower_moves_only_when_it_refreshes(store):
    publish(store, b"old")
    follower = live(store)
    before = follower.snapshot
    publish(store, b"new")
    assert values(follower.refresh().snapshot.reader, [KEY]) == [b"new"]
    assert values(before.reader, [KEY]) == [b"old"]


def test_a_later_format_is_refused_and_the_open_generation_stays(store):
    first = publish(store)
    follower = live(store)
    publish(store, row_format=2)
    with pytest.raises(StoreError, match="later tinyrec"):
        follower.refresh()
    assert follower.snapshot.generation.id == first


def test_a_second_build_waits_for_the_first(store):
    waiting = threading.Event()

    def second():
        with draft(store, on_wait=waiting.set) as generation:
            generation.put(batch_of("t", [one(b"second")]))
            generation.publish(1, {}, {})

    thread = threading.Thread(target=second)
    with draft(store) as generation:
        thread.start()
        assert waiting.wait(30)
        generation.put(batch_of("t", [one(b"first")]))
        generation.publish(1, {}, {})
    thread.join()
    assert value(store) == b"second"
    roll_back(store)
    assert value(store) == b"first"
