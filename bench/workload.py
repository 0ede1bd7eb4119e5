"""What the serving benchmarks ask for, and the answers they should get."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

from hbase_schema.rows import ITEMS, USERS, Entry, ids_in, row_key, unpack
from protos.recall_pb2 import ItemQuery, Recalled, UserQuery
from tinyrec_app.cli.inspect import open_live


class Workload:
    """Ids drawn afresh from a build, in `items.csv` and `users.txt`. Answers come the slow way."""

    def __init__(self, folder: Path, items: int, users: int) -> None:
        self.folder = folder
        self.checked = 0
        self._reader = open_live(f"sqlite:///{folder}/tinyrec-data/store.db").reader
        self.items = [",".join(ids) for ids in self._draw(ITEMS, items)]
        # A user whose only click has no neighbour gets an empty list, which would not count.
        drawn = (user for [user] in self._draw(USERS, users + users // 10))
        self.users = [user for user in drawn if any(self._lists_of(user))][:users]
        (folder / "items.csv").write_text("\n".join(self.items))
        (folder / "users.txt").write_text("\n".join(self.users))

    def ask(self, url: str, item: str, user: str) -> bytes:
        shopid, itemid = item.split(",")
        query = urlencode({"shopid": shopid, "itemid": itemid, "userid": user})
        with urlopen(f"{url}/api/v1/recommend?{query}", timeout=10) as reply:
            return bytes(reply.read())

    def check_http(self, url: str) -> None:
        item, user = random.choice(self.items), random.choice(self.users)
        mixed: dict[tuple[str, str], dict[str, Any]] = {}
        lists = {"item": self._row(ITEMS, *item.split(",")), "user": self._by_user(user)}
        for source, entries in lists.items():
            for shopid, itemid, degree in entries:
                entry = {"itemid": itemid, "shopid": shopid, "degree": degree, "source": source}
                mixed.setdefault((shopid, itemid), entry)
        expected = {"items": list(mixed.values())[:50], "degraded": []}
        self._compare((item, user), json.loads(self.ask(url, item, user)), expected)

    def check_grpc(self, query: ItemQuery | UserQuery, reply: Recalled) -> None:
        if isinstance(query, ItemQuery):
            expected = self._row(ITEMS, query.shopid, query.itemid)
        else:
            expected = self._by_user(query.userid)
        self._compare(query, [(n.shopid, n.itemid, n.degree) for n in reply.items], expected)

    def _compare(self, query: object, found: object, expected: object) -> None:
        if found != expected:
            sys.exit(f"a wrong answer for {query}: {found}")
        self.checked += 1

    def _draw(self, table: str, count: int) -> list[list[str]]:
        return list(map(ids_in, random.sample(list(self._reader.keys(table)), count)))

    def _row(self, table: str, *ids: str) -> list[Entry]:
        return [e for e in unpack(self._reader.heads(table, [row_key(*ids)])[0]) if e.score]

    def _lists_of(self, user: str) -> Iterator[list[Entry]]:
        return (self._row(ITEMS, top.shop, top.item) for top in self._row(USERS, user))

    def _by_user(self, user: str) -> list[Entry]:
        entries = [entry for listed in self._lists_of(user) for entry in listed]
        highest = {entry[:2]: entry for entry in sorted(entries, key=lambda entry: entry.score)}
        return sorted(highest.values(), key=lambda entry: (-entry.score, *entry[:2]))[:50]
