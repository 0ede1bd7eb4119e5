"""Restore a backup: all of it, or nothing."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from hbase_schema.rows import CLICKS
from tinyrec.readers.progress import Progress
from tinyrec.storage.database import backup as database_backup
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.stores.generations import Generation, Generations
from tinyrec.storage.stores.lifecycle import check_format, new_generation
from tinyrec.storage.stores.row_copies import batches_of
from tinyrec.storage.stores.sqlite_rows import SqliteReader
from tinyrec.storage.stores.store import Store
from tinyrec_app.backups import archive
from tinyrec_app.backups.archive import Manifest
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.backups.shop_data import ShopData
from tinyrec_app.servers.credentials import read_secret, secret_in


def restore(
    file: Path,
    shop: ShopData,
    progress: Progress,
    on_wait: Callable[[], None],
    keeps_secrets: bool = False,
) -> Manifest:
    """The database's commit is the last step, and a failure before it undoes the others.

    It returns the manifest, less the secrets that were kept as they are here. After a kill, the
    database is still empty, so the same restore can be run again.
    """
    with tempfile.TemporaryDirectory(prefix="tinyrec-restore-") as name:
        manifest = archive.unpack(file, folder := Path(name), progress)
        for generation in manifest.generations:
            check_format(generation, archive.DATASETS[generation.dataset].format)
        secrets = _missing_secrets(manifest, shop, keeps_secrets)
        # What is undone goes before the drafts end, since those drop what is no longer listed.
        with ExitStack() as drafts, ExitStack() as undo:

            def restore_all_but_database() -> None:
                copies = [
                    _copy(one, folder, shop.store, drafts, progress, on_wait)
                    for one in manifest.generations
                ]
                _write_files(secrets, manifest.settings, shop, undo)
                _make_live(copies, manifest.forgotten, shop.store, undo)

            def when_database_is_found_empty(rows: int) -> Callable[[int], None]:
                restore_all_but_database()
                progress.begin("Restoring the database", rows)
                return progress.advance

            if manifest.has_database:
                copy = folder / archive.DATABASE
                try:
                    database_backup.restore(copy, shop.database, when_database_is_found_empty)
                except DatabaseError as error:
                    raise BackupError(str(error).replace(str(copy), str(file))) from None
            else:
                restore_all_but_database()
            undo.pop_all()
    paths = {name: shop.secrets[name] for name in manifest.secrets if name in shop.secrets}
    in_use = {name: read_secret(path) for name, path in paths.items()}
    return replace(manifest, secrets={n: s for n, s in in_use.items() if s == manifest.secrets[n]})


def _missing_secrets(manifest: Manifest, shop: ShopData, keeps_secrets: bool) -> dict[Path, str]:
    """One that differs is either a new machine's or the successor of a leaked one, so ask."""
    held = {path: manifest.secrets[n] for n, path in shop.secrets.items() if n in manifest.secrets}
    others = [str(path) for path in held if path.exists() and read_secret(path) != held[path]]
    if others and not keeps_secrets:
        raise BackupError(
            f"{' and '.join(others)}: the backup has another secret. Delete what is here to take "
            "the backup's, which your shop and its pages know, or give --keep-secrets"
        )
    return {path: secret for path, secret in held.items() if not path.exists()}


def _copy(
    generation: Generation,
    folder: Path,
    store: Store,
    drafts: ExitStack,
    progress: Progress,
    on_wait: Callable[[], None],
) -> Generation:
    reader = SqliteReader(folder / archive.member_of(generation), generation)
    dataset, tables = generation.dataset, list(generation.rows)
    draft = drafts.enter_context(new_generation(store, dataset, tables, on_wait, generation.id))
    progress.begin(f"Restoring the {dataset} build", sum(generation.rows.values()))
    for batch in batches_of(generation, reader):
        draft.put(batch)
        progress.advance(len(batch.keys))
    return draft.finish_as_copy(generation)


def _write_files(
    secrets: dict[Path, str], settings: str | None, shop: ShopData, undo: ExitStack
) -> None:
    for path, secret in secrets.items():
        secret_in(path, secret)
        undo.callback(path.unlink)
    if settings and not (shop.settings.exists() and shop.settings.read_text("utf-8") == settings):
        (path := shop.restored_settings).unlink(missing_ok=True)
        path.touch(0o600)
        undo.callback(path.unlink)
        path.write_text(settings, "utf-8")


def _make_live(
    copies: list[Generation], forgotten: dict[str, int], store: Store, undo: ExitStack
) -> None:
    """The store keeps its own erasures, which may be later than the backup."""

    def change(dataset: str, how: Callable[[Generations], Generations]) -> None:
        before = store.catalog(dataset)
        undo.callback(store.update_catalog, dataset, lambda _: before)
        store.update_catalog(dataset, how)

    if forgotten:
        change(CLICKS, partial(Generations.having_forgotten, times=forgotten))
    for copy in copies:
        change(copy.dataset, partial(Generations.with_live, built=copy))
