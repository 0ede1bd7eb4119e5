"""Whether the disks that tinyrec writes to have room."""

from collections.abc import Iterable, Iterator

from database.health import full_disk
from database.urls import SqliteUrl, Url
from stores.urls import open_store
from tinyrec.doctor.finding import Finding


def check_disks(store_urls: Iterable[str], database: Url) -> Iterator[Finding]:
    folders = [open_store(url).local_folder for url in store_urls]
    if isinstance(database, SqliteUrl):
        folders.append(database.path.parent)
    for folder in dict.fromkeys(folders):
        if folder and (fault := full_disk(folder)):
            yield Finding("failed", "disk", fault, "Make room there")
