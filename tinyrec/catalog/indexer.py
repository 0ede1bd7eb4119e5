"""The process that makes a new index for a mixer, so that the mixer stays small and quick."""

import os
import pickle
import sys
from contextlib import closing

from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError


def main() -> None:
    """The copy comes on standard input, since its database's address may have a password."""
    copy: CatalogCopy = pickle.load(sys.stdin.buffer)
    os.nice(5)
    try:
        with closing(Database(copy.url)) as database:
            copy.reindex(database)
    except (DatabaseError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
