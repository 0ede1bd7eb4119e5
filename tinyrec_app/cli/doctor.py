"""`tinyrec doctor`."""

from collections.abc import Iterator
from pathlib import Path

import click

from tinyrec.serving.errors import ServiceError
from tinyrec.storage.database.marks import is_marked
from tinyrec.storage.database.urls import DEFAULT_URL, is_absent, parse_url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.checklist import ServerSetUp, check_server
from tinyrec_app.cli import values
from tinyrec_app.cli.database_options import database_option, kafka_option, redis_option
from tinyrec_app.cli.output import print_json, printable
from tinyrec_app.cli.runner_options import RUNNERS
from tinyrec_app.cli.server_settings import Settings, secret_file_options, secret_files, settings_of
from tinyrec_app.cli.settings import FILE, option
from tinyrec_app.cli.values import Parsed, json_option, store_option
from tinyrec_app.doctor import (
    Diagnosis,
    check_database,
    check_disks,
    check_feeds,
    check_hadoop,
    check_kafka,
    check_loader,
    check_redis,
    check_replicas,
    check_slots,
    check_store,
)
from tinyrec_app.servers.allowed_origins import origin_of
from tinyrec_app.servers.options import DEFAULT_PORTS

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def _site(text: str) -> str:
    try:
        if (origin := origin_of(text)).startswith(("https:", "http:")):
            return origin
    except ServiceError:
        pass
    raise ValueError("expected the address of one site, such as https://shop.example")


@click.command()
@store_option
@database_option
@redis_option
@kafka_option
@option("--recall-item", type=values.ADDRESSES, help="Check these replicas.")
@option("--recall-user", type=values.ADDRESSES, help="Check these replicas.")
@option("--runner", type=RUNNERS, help="hadoop checks what a build on Hadoop needs.")
@option("--streaming-jar", type=click.Path(exists=True, dir_okay=False), help="As for build.")
@option(
    "--public-url",
    type=Parsed("URL", _site),
    help="Where shoppers reach the server on this machine. With it, the checklist of a production "
    "server is checked too.",
)
@option("--shop-url", type=Parsed("URL", _site), help="For the checklist: the shop's own site.")
@option(
    "--backups",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    metavar="DIR",
    help="For the checklist: the folder of the nightly backups.",
)
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORTS["mixer"],
    metavar="PORT",
    help="As for serve.",
)
@option(
    "--rebuild-every",
    "rebuild_seconds",
    type=Parsed("DURATION|never", values.interval_or_never),
    default="1h",
    help="As for serve.",
)
@secret_file_options
@json_option
@click.pass_context
def doctor(ctx: click.Context, /, as_json: bool, **_: object) -> None:
    """Check what tinyrec is set to use, and say what to mend.

    It reads the settings of `build` and `serve`, and changes no data. The exit status is 1 if a
    check fails, and 0 if there are only warnings.
    """
    findings = []
    for found in _check_all(ctx):
        findings.append(found)
        if not as_json:
            status = click.style(f"{found.status:8}", fg=_COLOURS[found.status])
            click.echo(f"{status} {found.subject:12} {printable(found.message)}")
            if found.advice:
                click.echo(f"{'':21} {found.advice}")
    is_ok = all(found.status != "failed" for found in findings)
    if as_json:
        print_json({"ok": is_ok, "checks": findings})
    ctx.exit(0 if is_ok else 1)


def _check_all(ctx: click.Context) -> Iterator[Diagnosis]:
    of_build, of_serve = settings_of(ctx, "build"), settings_of(ctx, "serve")
    build_store = of_build("store_url")
    stores = dict.fromkeys([build_store, of_serve("store_url")])
    for url in stores:
        yield from check_store(url)
    database = parse_url(of_serve("database_url"))
    yield from check_disks(stores, database)
    # A shop that never had a database hears nothing of it.
    if database != parse_url(DEFAULT_URL) or not is_absent(database) or is_marked(database):
        yield from check_database(database)
        yield from check_feeds(database)
        yield from check_slots(of_serve("store_url"), of_serve("database_url"))
    if redis_url := of_serve("redis_url"):
        yield check_redis(redis_url)
    if kafka := of_serve("kafka"):
        yield check_kafka(kafka)
    for name in ("recall_item", "recall_user"):
        if addresses := of_serve(name):
            yield from check_replicas(name, addresses)
    if of_build("runner") == "hadoop":
        yield from check_hadoop(of_build("streaming_jar"))
        if build_store.startswith("hbase:"):
            yield check_loader()
    if ctx.params["public_url"]:
        yield from check_server(_server(ctx, of_serve))


def _server(ctx: click.Context, of_serve: Settings) -> ServerSetUp:
    return ServerSetUp(
        public_url=ctx.params["public_url"],
        shop_origin=ctx.params["shop_url"],
        port=of_serve("port"),
        private_files=(*secret_files(of_serve).values(), FILE),
        backups=ctx.params["backups"],
        rebuild_seconds=of_serve("rebuild_seconds"),
        store=open_store(of_serve("store_url")),
        database=parse_url(of_serve("database_url")),
    )
