"""Many rows at once, against a dictionary."""

import random

from tests.slow import postgresql_in_ci
from tests.tinyrec.sales.shops import opened
from tinyrec.storage.database import bulk
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.tables import event_exclusions as table
from tinyrec.storage.database.versions import migrate

PIECES = [b"\0", b"a", b"A", b"\xff", b" ", b"'", b"\\", b"%", b",", "é".encode()]


@postgresql_in_ci
def test_rows_of_any_bytes_are_put_added_found_and_deleted(new_database):
    draw, expected = random.Random(0), {}
    names = sorted({b"".join(draw.choices(PIECES, k=draw.randrange(5))) for _ in range(4000)})
    with opened(new_database()) as database:
        migrate(database)
        for write in bulk.put, bulk.add_up, bulk.put:
            keys = [(draw.choice(names), draw.choice([b"", b"\0"])) for _ in range(2500)]
            rows = [(*key, draw.randrange(-(1 << 55), 1 << 55)) for key in keys]
            for *key, number in rows:
                before = expected.get(tuple(key), 0) if write is bulk.add_up else 0
                expected[tuple(key)] = before + number
            gone = set(draw.sample(names, 200))
            with database.writing() as connection:
                write(connection, table, rows)
                deleted = bulk.delete_with(connection, table.c.reason, gone)
            assert deleted == sum(name in gone for name, _ in expected)
            expected = {key: number for key, number in expected.items() if key[0] not in gone}
        in_order = [(*key, number) for key, number in sorted(expected.items())]
        with database.reading() as connection:
            assert bulk.rows_with(connection, table.c.reason, names) == in_order
            holds = dialect_of(connection).contains(table.c.reason, b"a\0")
            found = connection.execute(table.select().where(holds).order_by(*table.primary_key))
            assert found.all() == [row for row in in_order if b"a\0" in row[0]]
