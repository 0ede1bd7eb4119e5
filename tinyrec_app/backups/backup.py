"""Make a backup, while servers, loads and builds run."""

from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from hbase_schema.rows import CLICKS
from tinyrec.readers.progress import Progress
from tinyrec.storage.database import backup as database_backup
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import stored_version
from tinyrec.storage.stores.errors import StoreError, command
from tinyrec.storage.stores.generations import LAYOUT, Generation
from tinyrec.storage.stores.lifecycle import check_format
from tinyrec.storage.stores.row_copies import batches_of
from tinyrec.storage.stores.sqlite_rows import SqliteWriter
from tinyrec.storage.stores.store import Store
from tinyrec_app.backups import archive
from tinyrec_app.backups.archive import Manifest
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.backups.folder import DiskGuard, draft_folder
from tinyrec_app.backups.shop_data import ShopData
from tinyrec_app.datasets import Dataset
from tinyrec_app.servers.credentials import read_secret


def back_up(shop: ShopData, file: Path, progress: Progress) -> Manifest:
    """The file has its name only once it is whole.

    The generations go first, so that the database has all that they were built from. The erasures
    go last, so that they have all of the database's.
    """
    if file.exists():
        raise BackupError(f"{file}: exists already, and a backup replaces nothing")
    store, made_at = shop.store, datetime.now(UTC).replace(microsecond=0)
    has_database = bool(stored_version(shop.database))
    if not (has_database or any(store.catalog(name).live for name in archive.DATASETS)):
        raise BackupError(
            f"there is nothing to back up in {shop.database} or {store}. Run this in the "
            "server's folder, or give --database and --store"
        )
    with draft_folder(file.parent) as folder:
        progress = DiskGuard(file.parent, progress)
        copies = [_copy_live(store, one, folder, progress) for one in archive.DATASETS.values()]
        if has_database:
            _copy_database(shop.database, folder / archive.DATABASE, progress)
        manifest = Manifest(
            version=archive.VERSION,
            made_at=made_at,
            has_database=has_database,
            generations=tuple(_as_listed_now(store, one) for one in copies if one),
            forgotten=store.catalog(CLICKS).forgotten,
            secrets={n: read_secret(path) for n, path in shop.secrets.items() if path.exists()},
            settings=shop.settings.read_text("utf-8") if shop.settings.exists() else None,
        )
        archive.pack(manifest, folder, draft := folder / "backup", progress)
        database_backup.rename_durably(draft, file)
    return manifest


def _copy_live(
    store: Store, dataset: Dataset, folder: Path, progress: Progress
) -> Generation | None:
    """It takes no lock. If later builds drop the generation meanwhile, it copies the new one."""
    while live := store.catalog(dataset.name).live:
        check_format(live, dataset.format)
        file = folder / archive.member_of(live)
        progress.begin(f"Copying the {dataset.name} build", sum(live.rows.values()))
        try:
            with closing(SqliteWriter(file, live.id, list(live.rows))) as writer:
                for batch in batches_of(live, store.open(live)):
                    writer.put(batch)
                    progress.advance(len(batch.keys))
                writer.finish()
        except StoreError as error:
            if store.catalog(dataset.name).find(live.id):
                raise BackupError(
                    f"generation {live.id} cannot be copied, so no backup was made: {error}. If it "
                    f"is damaged, run `{command(dataset.name, 'rollback')}`, or build again"
                ) from None
            file.unlink()
        else:
            return live
    return None


def _as_listed_now(store: Store, copied: Generation) -> Generation:
    """An erasure since the copy may have taken a name out of its summary."""
    listed = store.catalog(copied.dataset).find(copied.id) or copied
    return replace(listed, layout=LAYOUT, replaced=None)


def _copy_database(database: Database, file: Path, progress: Progress) -> None:
    def begin(rows: int) -> Callable[[int], None]:
        progress.begin("Copying the database", rows)
        return progress.advance

    database_backup.back_up(database, file, begin)
