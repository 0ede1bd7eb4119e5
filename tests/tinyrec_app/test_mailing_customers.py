"""Who counts as a customer, on each kind of database."""

import json

from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.sales.shops import NOON, opened
from tinyrec_app.mailing import customers


def test_buyers_and_tracked_users_are_known_but_not_guests_or_those_of_an_undone_load(
    new_database, tinyrec, tmp_path, monkeypatch
):
    monkeypatch.setattr(customers, "_IDS_AT_ONCE", 2)
    database = f"--database={(url := new_database())}"
    for name, buyers in ("kept", ["a", "A", "é", "a", ""]), ("undone", ["b", "c", "d", "é"]):
        rows = "".join(f"{name}{n},{buyer},{NOON},mug\n" for n, buyer in enumerate(buyers))
        (tmp_path / f"{name}.csv").write_text(f"order,user,time,item\n{rows}", "utf-8")
        loaded = json.loads(tinyrec("sales", "load", f"{name}.csv", database, "--json").stdout)
    tinyrec("loads", "undo", str(loaded["load"]), database)
    count(url, [event("1", items="A", userid="tracked"), event("2", items="A", visitorid="guest")])
    with opened(url) as opened_database, opened_database.reading() as connection:
        assert set(customers.known_ids(connection, None)) == {"a", "A", "é", "tracked"}
