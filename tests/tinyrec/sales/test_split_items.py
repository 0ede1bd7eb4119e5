"""Items whose categories differ from shop to shop, as sales and placements come in any order."""

import random
from collections import Counter

import pytest

from tests.tinyrec.catalog.shop import put
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import Sale
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.sales.redis_keys import RedisKeys
from tinyrec.sales.redis_writer import changed_scores
from tinyrec.sales.standings import advance
from tinyrec.storage.database.urls import parse_url

LISTINGS = [(shop, item) for shop in "123" for item in "abcdefgh"]
PATHS = ["A", "A > B", "C"]
LAYOUT = RedisKeys("ledger", None)


@pytest.mark.parametrize("seed", range(3))
def test_ranks_and_the_changes_for_redis_equal_a_recount(tmp_path, seed):
    rng, url = random.Random(seed), f"sqlite:///{tmp_path}/state.db"
    placed = {name: rng.sample(PATHS, rng.randint(0, 2)) for name in LISTINGS}
    put(url, [{"shop": s, "item": i, "category": own} for (s, i), own in placed.items()])
    live, standings, sold = LiveCatalog(CatalogCopy(parse_url(url), str(tmp_path))), None, Counter()
    earlier = {}
    for step in range(15):
        if step % 4 == 3:
            name, own = rng.choice(LISTINGS), rng.sample(PATHS, 1)
            placed[name] = own
            put(url, [{"shop": name[0], "item": name[1], "category": own}])
        units = {name: rng.choice([1, 1, -1, 3]) for name in rng.sample(LISTINGS, 4)}
        sales = [Sale(str(step), shops.NOON, *name, n) for name, n in units.items()]
        shops.load(url, shops.write_sales(tmp_path / "sales.csv", sales))
        sold.update(units)
        live.poller.poll()
        with shops.opened(url) as database, database.reading() as connection:
            old, standings = standings, advance(connection, standings, live.value, shops.NOON)
        changes = old and changed_scores(old.ranks, standings.ranks, LAYOUT, 1000)
        for top in PATHS:
            expected = Counter()
            for name, own in placed.items():
                expected[name[1]] += sold[name] * any(path.startswith(top) for path in own)
            rank = standings.ranks.page(top, 0, 99)[0]
            assert {one.itemid: one.sold for one in rank} == +expected
            if changes is not None:
                assert +Counter(earlier[top] | changes.get(LAYOUT.category(top), {})) == +expected
            earlier[top] = dict(+expected)
    live.close()
