"""Documents that no migration has made."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from tests.tinyrec.sales.shops import opened
from tinyrec.storage.database import documents
from tinyrec.storage.database.records import Document
from tinyrec.storage.database.versions import migrate

WRITERS = 6


def test_writers_that_begin_a_document_together_lose_nothing(new_database):
    url, together = new_database(), Barrier(WRITERS)
    kinds = [Document[int](f"numbers-{n}", int) for n in range(4)]
    with opened(url) as database:
        migrate(database)

    def write(number):
        with opened(url) as database:
            for first in range(0, len(kinds), 2):
                together.wait(30)
                kind = kinds[first + number % 2]  # two neighbouring rows are made at once
                with database.writing() as connection, documents.changing(connection, kind) as some:
                    some.append(number)

    with ThreadPoolExecutor(WRITERS) as threads:
        list(threads.map(write, range(WRITERS)))
    with opened(url) as database:
        assert [sorted(documents.read(database, kind)) for kind in kinds] == [
            [0, 2, 4],
            [1, 3, 5],
        ] * 2
        assert all(documents.read_stamp(database, kind.name) for kind in kinds)
