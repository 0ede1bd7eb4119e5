"""`tinyrec doctor`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from tinyrec.storage.database.marks import is_marked
from tinyrec.storage.database.urls import DEFAULT_URL, is_absent, parse_url
from tinyrec_app.cli import values
from tinyrec_app.cli.database_options import database_option, kafka_option, redis_option
from tinyrec_app.cli.output import print_json, printable
from tinyrec_app.cli.runner_options import RUNNERS
from tinyrec_app.cli.settings import defaults_from_file, option
from tinyrec_app.cli.values import json_option, store_option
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

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@store_option
@database_option
@redis_option
@kafka_option
@option("--recall-item", type=values.ADDRESSES, help="Check these replicas.")
@option("--recall-user", type=values.ADDRESSES, help="Check these replicas.")
@option("--runner", type=RUNNERS, help="hadoop checks what a build on Hadoop needs.")
@option("--streaming-jar", type=click.Path(exists=True, dir_okay=False), help="As for build.")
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
    root = ctx.find_root()
    of_build, of_serve = (
        partial(_setting, ctx, defaults_from_file(root, running=command)[command])
        for command in ("build", "serve")
    )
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


def _setting(ctx: click.Context, table: dict[str, Any], name: str) -> Any:
    """What a command would use: its `table` from the file, unless a flag or a variable is set."""
    overruling = (ParameterSource.COMMANDLINE, ParameterSource.ENVIRONMENT)
    if name not in table or ctx.get_parameter_source(name) in overruling:
        return ctx.params[name]
    ctx.set_parameter_source(name, ParameterSource.DEFAULT_MAP)
    param = next(param for param in ctx.command.params if param.name == name)
    return param.type_cast_value(ctx, table[name])
