"""`tinyrec backup` and `tinyrec restore`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from tinyrec.storage.stores.urls import open_store
from tinyrec_app.backups.archive import Manifest
from tinyrec_app.backups.backup import back_up
from tinyrec_app.backups.folder import dated_file, delete_older
from tinyrec_app.backups.restore import restore as restore_backup
from tinyrec_app.backups.shop_data import ShopData
from tinyrec_app.cli import settings
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option
from tinyrec_app.cli.output import ProgressDisplay, note, print_json
from tinyrec_app.cli.server_settings import secret_file_options, secret_files, settings_of
from tinyrec_app.cli.values import json_option, store_option

_place_options = settings.all_of(store_option, database_option, secret_file_options)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    metavar="N",
    help="Once the backup is made, delete all but the N newest dated ones in the folder PATH.",
)
@_place_options
@json_option
@click.pass_context
def backup(ctx: click.Context, /, path: Path, keep: int | None, as_json: bool, **_: object) -> None:
    """Write the database, the live builds, the secrets' files and the settings to one file.

    PATH is a new file, or a folder in which the file gets a dated name. Only its owner may read it.
    Servers, loads and builds can keep running. It reads the settings of `serve`.
    """
    if keep and not path.is_dir():
        raise click.UsageError(f"--keep needs a folder, and {path} is none. Make it first")
    file = dated_file(path) if path.is_dir() else path
    with _shop_data(ctx) as shop, ProgressDisplay() as progress:
        manifest = back_up(shop, file, progress)
    for older in delete_older(file, keep) if keep else ():
        note(f"Deleted {older}")
    _print(manifest, file, "Backed up {} to {}.", as_json)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--keep-secrets",
    is_flag=True,
    help="Keep a server key or an admin token that is here, and is not the backup's.",
)
@_place_options
@json_option
@click.pass_context
def restore(
    ctx: click.Context, /, file: Path, keep_secrets: bool, as_json: bool, **_: object
) -> None:
    """Bring back all that `tinyrec backup` wrote to FILE, or else change nothing.

    The database must hold no data. It and the store may be of other kinds than before. Start the
    server afterwards, since it reads its secrets only as it starts.
    """
    on_wait = partial(note, "A build is writing to this store. Waiting for it to end ...")
    with _shop_data(ctx, may_be_lost=True) as shop, ProgressDisplay() as progress:
        manifest = restore_backup(file, shop, progress, on_wait, keep_secrets)
    _print(manifest, file, "Restored {} from {}.", as_json)
    if manifest.settings and shop.restored_settings.exists():
        note(
            f"Its settings are in {shop.restored_settings}. Move what you need to {shop.settings}."
        )


@contextmanager
def _shop_data(ctx: click.Context, may_be_lost: bool = False) -> Iterator[ShopData]:
    of_serve = settings_of(ctx, "serve")
    with open_database(of_serve("database_url"), may_be_lost) as database:
        yield ShopData(
            database=database,
            store=open_store(of_serve("store_url")),
            secrets=secret_files(of_serve),
            settings=settings.FILE,
        )


def _print(manifest: Manifest, file: Path, outcome: str, as_json: bool) -> None:
    builds = {one.dataset: one.id for one in manifest.generations}
    if as_json:
        held = {"database": manifest.has_database, "generations": builds}
        when = {"file": str(file), "made_at": manifest.made_at}
        print_json(when | held | {"secrets": list(manifest.secrets)})
        return
    parts = ["the database"] * manifest.has_database
    parts += [f"the {dataset} build {build}" for dataset, build in builds.items()]
    click.echo(outcome.format(", ".join([*parts, *manifest.secrets]), file))
