"""The mixer's index and the command's scan, against a search that tries every place in a text."""

import random

import pytest

from tests.tinyrec.catalog.shop import afresh, current, products, put
from tests.tinyrec.sales import shops
from tinyrec.catalog import search, word_index
from tinyrec.catalog.columns import id_hash
from tinyrec.catalog.file_loads import load_items
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.catalog.words import LONGEST_TEXT, Words, searchable
from tinyrec.readers.inputs import GivenFiles

LETTERS = "aaabbB00-_.éÉ杯"
"""So few that words overlap, repeat and nearly match."""


def random_word(rng):
    return "".join(rng.choices(LETTERS, k=rng.choice([1, 2, 3, 4, 5, 9])))


def random_text(rng, most):
    return " ".join(random_word(rng) for _ in range(rng.randint(1, most)))


def misfit(word, text):
    """None if it is not there."""

    def is_letter(place):
        return 0 <= place < len(text) and (text[place].isalnum() or text[place] == "_")

    places = [place for place in range(len(text)) if text.startswith(word, place)]
    return min((2 if is_letter(p - 1) else is_letter(p + len(word)) for p in places), default=None)


def naive(every, typed, shop=""):
    ranked = []
    for one in every:
        text = searchable(" ".join([one.itemid, one.title, one.brand, *one.skus]))
        misfits = [misfit(word, text.decode()) for word in set(searchable(typed).decode().split())]
        if None not in misfits and (not shop or one.shopid in (shop, "")):
            ranked.append((sum(misfits), len(text), one.itemid, one.shopid))
    return [(shopid, itemid) for *_, itemid, shopid in sorted(ranked)]


def indexed(catalog, typed, limit, shop=""):
    rows = search.best_rows(catalog, Words(typed), limit, shop)
    return [(one.shopid, one.itemid) for one in map(catalog.shown, rows)]


def load(url, path, header, rows, **options):
    files = GivenFiles([str(shops.write_rows(path, header, rows))])
    with shops.opened(url) as database:
        load_items(files, ProductFiles(files), database, **options)


def load_with_skus(url, folder, variants):
    header = ["Handle", "Title", "Option1 Value", "Variant SKU", "Variant Price"]
    rows = [(handle, title, sku, sku, 5) for handle, title, sku in variants]
    load(url, folder / "shopify.csv", header, rows, is_whole=False)


def check_searches(rng, url, catalog):
    every, matched = products(url).values(), 0
    with shops.opened(url) as database:
        for turn in range(60):
            title = rng.choice(list(every)).title
            part = title[rng.randrange(len(title) + 1) :][: rng.randint(1, 12)]
            typed = part.strip() if turn % 2 and part.strip() else random_text(rng, 3)
            limit, shop = rng.choice([1, 4, 500]), rng.choice(["", "", "1"])
            assert indexed(catalog, typed, limit, shop) == naive(every, typed, shop)[:limit], typed
            matched += bool(naive(every, typed))
            if turn % 6 < 2:
                scanned = search.search(database, typed, limit)
                assert scanned == search.search(database, typed, limit, catalog), typed
    assert matched > 20
    for one in rng.sample(list(every), 10):
        rows = catalog.rows_with("item", id_hash(one.itemid), 9)
        shopids = [other.shopid for other in every if other.itemid == one.itemid]
        assert sorted(catalog.shown(row).shopid for row in rows) == sorted(shopids)


@pytest.mark.parametrize("seed", range(3))
def test_the_index_and_the_scan_find_what_a_naive_search_does(
    url, live, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(word_index, "SEGMENT_ROWS", 23)
    monkeypatch.setattr("tinyrec.catalog.catalog._ROWS_READ_AT_ONCE", 17)
    rng = random.Random(seed)
    names = sorted({(rng.choice(["", "1", "2"]), f"i{random_word(rng)}") for _ in range(120)})
    for count in 70, 30, 5:
        some = [{"shop": shop or None, "item": item} for shop, item in rng.sample(names, count)]
        put(url, [one | {"title": random_text(rng, 6), "brand": random_word(rng)} for one in some])
        skus = [(f"h{n % 3}", "Mug", f"s{count}{n}{random_word(rng)}") for n in range(6)]
        load_with_skus(url, tmp_path, skus)
        if count == 5:  # most items are then removed
            kept = [(*name, random_text(rng, 6)) for name in rng.sample(names, 40) if name[0]]
            load(url, tmp_path / "a.csv", ["shop", "item", "title"], kept, is_whole=True)
        check_searches(rng, url, catalog := current(live))
        assert catalog.shops == afresh(url).shops
    assert catalog.words.new_texts
    check_searches(rng, url, afresh(url))


def test_the_very_id_is_first_and_a_sku_finds_its_product_beside_its_title(url, tmp_path):
    titles = {"a": "Catalog", "b": "Bobcat", "c": "A big black cat", "cat": "A long name for a toy"}
    put(url, [{"item": item, "title": title} for item, title in titles.items()])
    load_with_skus(url, tmp_path, [("mug", "Red mug", "MG-0001"), ("mug", "", "MG-0002")])
    with shops.opened(url) as database:
        for catalog in None, afresh(url):
            found = {
                typed: [one.itemid for one in search.search(database, typed, 9, catalog)]
                for typed in (" cat ", "RED g-0002", "MG-0001", "0000", " ")
            }
            assert list(found.values()) == [["cat", "c", "a", "b"], ["mug"], ["mug"], [], []]


def test_of_hundreds_of_skus_the_last_are_found_only_whole(url, tmp_path):
    skus = [f"variant-{n:012}" for n in range(LONGEST_TEXT // 15)]
    load_with_skus(url, tmp_path, [("mug", "Mug", sku) for sku in skus] + [("pot", "Pot", "p")])
    with shops.opened(url) as database:
        for catalog in None, afresh(url):
            for typed, count in (skus[150][2:], 1), (skus[-1][2:], 0), (skus[-1], 1):
                found = search.search(database, typed, 9, catalog)
                assert [one.itemid for one in found] == ["mug"] * count


def test_a_mixer_that_is_behind_the_database_reads_the_database(url):
    put(url, [{"item": "a", "title": "Mug"}])
    old = afresh(url)
    put(url, [{"item": "a", "title": "Cup"}])
    with shops.opened(url) as database:
        assert [one.title for one in search.search(database, "cup", 9, old)] == ["Cup"]
