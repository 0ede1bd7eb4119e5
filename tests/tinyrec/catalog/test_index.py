"""A catalog that was changed step by step, against one indexed afresh; and `similar`'s cosines."""

import random
from collections import Counter
from math import sqrt

import numpy as np
import pytest

from tests.processes import run
from tests.tinyrec.catalog.brute_force import WORDS, random_item
from tests.tinyrec.catalog.shop import afresh, current, put
from tests.tinyrec.sales import shops
from tinyrec.catalog import text_index
from tinyrec.catalog.expressions import NO_CRITERIA
from tinyrec.catalog.file_loads import load_items
from tinyrec.catalog.matching import Rows
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.catalog.selection import Selection
from tinyrec.catalog.similarity import most_similar
from tinyrec.readers.inputs import GivenFiles

NAMES = [(shop, f"i{n}") for shop in ("", "1", "2") for n in range(25)]


def contents(catalog):
    rows = catalog.rows_of(*zip(*NAMES, strict=True))
    assert rows.tolist() == [catalog.row_of(*name) for name in NAMES]
    fields = [name for name in catalog.state.schema.kinds if name not in catalog.sets]
    sets = [[own.of(n) for n in catalog.columns[name][rows]] for name, own in catalog.sets.items()]
    selection = Selection(catalog, NO_CRITERIA, [], "", "")
    return (
        [Rows(catalog, rows).field(name).tobytes() for name in fields if name != "shop"],
        sets,
        list(map(catalog.details, rows.tolist())),
        catalog.placements.categories.lineages,
        selection.names_of(selection.newest(20)),
    )


@pytest.mark.parametrize("seed", range(3))
def test_changes_in_place_equal_a_new_index(url, live, tmp_path, seed):
    rng = random.Random(seed)
    put(url, [{"item": "first", "title": "First"}])
    catalog = current(live)
    for _ in range(12):
        items = [random_item(rng, name) for name in rng.sample(NAMES, rng.choice([1, 5, 30]))]
        kept = {"shop", "item", *rng.sample(list(items[0]), rng.choice([1, 3, 11]))}
        put(url, [{name: item[name] for name in kept} for item in items])
        if rng.random() < 0.3:
            path = shops.write_rows(tmp_path / "a.csv", ["item", "title"], [("i1", "Left")])
            with shops.opened(url) as database:
                files = GivenFiles([str(path)])
                loaded = load_items(files, ProductFiles(files), database, is_whole=True)
            assert contents(current(live)) == contents(afresh(url))
            if rng.random() < 0.5:
                run(tmp_path, "loads", "undo", loaded.load, f"--database={url}")
        assert current(live) is catalog
        assert contents(catalog) == contents(afresh(url))


def similar(catalog, item, count=10, **clicked_too):
    selection = Selection(catalog, NO_CRITERIA, [], "", item)
    neighbours = [catalog.row_of("", other) for other in clicked_too]
    rows, scores = most_similar(selection, neighbours, list(clicked_too.values()), count)
    return dict(zip(selection.names_of(rows)[1], scores.tolist(), strict=True))


@pytest.mark.parametrize("postings_read", [60_000, 400])
def test_scores_are_the_cosines_of_the_vectors_in_the_file_and_since(
    url, live, monkeypatch, postings_read
):
    monkeypatch.setattr(text_index, "POSTINGS_READ", postings_read)
    rng, items = random.Random(0), [f"i{n}" for n in range(200)]
    for some in items[:150], items[120:], items[::9]:
        put(url, [{"item": item, "title": " ".join(rng.sample(WORDS, 4))} for item in some])
        catalog = current(live)
    vectors = {}
    for item in items:
        terms, weights = catalog.text.query([catalog.row_of("", item)], [1], 1000)
        vectors[item] = Counter(dict(zip(terms.tolist(), weights.tolist(), strict=True)))
        assert sqrt(sum(weights**2)) == pytest.approx(1)
    for item in items[::7]:
        own = vectors[item]
        cosines = {o: sum(own[t] * w for t, w in vectors[o].items()) for o in items if o != item}
        found = similar(catalog, item, 5)
        assert found == pytest.approx({other: cosines[other] for other in found}, abs=0.01)
        best = sorted(cosines.values(), reverse=True)[:5]
        assert np.allclose(list(found.values()), best, atol=0.01 if postings_read > 400 else 0.1)


@pytest.mark.parametrize(
    "titles",
    [
        ["赤い陶器のマグカップ", "青いマグカップ大", "木製の折りたたみ椅子"],
        ["不锈钢保温杯", "儿童保温杯带吸管", "纯棉男士衬衫"],
        ["แก้วกาแฟเซรามิก", "แก้วกาแฟสีแดง", "รองเท้าวิ่งผู้ชาย"],
        ["Kaffeetasse", "Teetasse blau", "Gartenstuhl"],
        ["RedCeramicMug", "mugs, blue", "oak chair"],
        ["Théière", "THEIERE en fonte", "Chaise"],
    ],
    ids=lambda titles: titles[0],
)
def test_text_of_any_script_finds_its_like(url, titles):
    put(url, [{"item": n, "title": title} for n, title in enumerate(titles)])
    assert next(iter(similar(afresh(url), "0"))) == "1"


@pytest.mark.parametrize("field", ["description", "category", "brand", "tags"])
def test_each_field_counts(url, field):
    items = [{"item": "a", field: "Oak"}, {"item": "b", field: "Oak"}, {"item": "c", field: "Elm"}]
    put(url, [item | {"title": f"Thing{n}x"[::-1]} for n, item in enumerate(items)])
    assert next(iter(similar(afresh(url), "a"))) == "b"


def test_behaviour_lifts_a_neighbour_and_what_is_like_it(url):
    titles = {"a": "Mug", "b": "Mug steel", "c": "Mug glass", "d": "Mug steel", "e": "Chair"}
    put(url, [{"item": item, "title": title} for item, title in titles.items()])
    assert list(similar(afresh(url), "a", b=9)) == ["b", "d", "c"]
    assert next(iter(similar(afresh(url), "a", c=9))) == "c"
