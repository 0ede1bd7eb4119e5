"""`tinyrec serve`."""

import logging
from itertools import chain
from pathlib import Path
from typing import Any

import click

from tinyrec.storage.database.urls import DEFAULT_FOLDER
from tinyrec_app.cli import database_options, values
from tinyrec_app.cli.output import note
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed, store_option, timezone_option
from tinyrec_app.servers import parent
from tinyrec_app.servers.credentials import (
    LINK_MINUTES,
    SecretFiles,
    sign_in_link,
    with_credentials,
)
from tinyrec_app.servers.options import DEFAULT_PORTS, ServeOptions

_HELP = """Serve recommendations, sales ranks, contacts, reports and the console until Ctrl-C.

With no name, this runs the mixer (HTTP) and both recall services (gRPC, on free ports) as separate
processes, with a worker that counts events, and restarts any that dies. It builds again each hour
if there are new events or orders, and servers move to each new build by themselves.

\b
Then: curl 'http://127.0.0.1:8080/api/v1/recommend?itemid=7&shopid=3&userid=1'
"""

_Repeated = tuple[tuple[str, ...], ...]

host_option = option("--host", default=ServeOptions.host, help="The address to listen on.")
log_format_option = option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default=ServeOptions.log_format,
    help="json writes an object on each line.",
)


@click.command(help=_HELP)
@click.argument("service", required=False, type=click.Choice(list(DEFAULT_PORTS)))
@store_option
@database_options.database_option
@database_options.redis_option
@database_options.kafka_option
@host_option
@option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    show_default=", ".join(f"{name} {port}" for name, port in DEFAULT_PORTS.items()),
    help="0 takes a free one.",
)
@option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Where a recall service run by name answers /metrics, /healthz and /readyz.",
)
@option(
    "--workers",
    type=click.IntRange(1, 256),
    default=ServeOptions.workers,
    metavar="N",
    help="Processes of the named service, or else of the mixer.",
)
@option(
    "--recall-item",
    type=values.ADDRESSES,
    default=ServeOptions.recall_item[0],
    help="Where `serve mixer` finds recall_item. Each address of each name is a replica.",
)
@option(
    "--recall-user",
    type=values.ADDRESSES,
    default=ServeOptions.recall_user[0],
    help="The same, for recall_user.",
)
@option(
    "--deadline",
    "deadline_seconds",
    type=click.FloatRange(0.001, 60),
    default=ServeOptions.deadline_seconds,
    metavar="SECONDS",
    help="How long a request may take, with all its retries.",
)
@option(
    "--max-requests",
    type=click.IntRange(1, 10_000),
    default=ServeOptions.max_requests,
    metavar="N",
    help="Requests under way in each mixer process, past which more get 503 at once.",
)
@option(
    "--cache",
    "cache_bytes",
    type=Parsed("SIZE", values.size),
    default=f"{ServeOptions.cache_bytes >> 20}MiB",
    help="The cache of each recall process, and of each mixer's contacts. 0 turns it off.",
)
@option(
    "--allow-origin",
    "origins",
    type=Parsed("ORIGIN", values.origins),
    multiple=True,
    help="Let this site's pages call the API, as https://shop.example, or * for any. Repeatable. "
    "The console's Set-up page adds more.",
)
@option(
    "--api-key",
    "keys",
    type=Parsed("KEY", values.api_keys),
    multiple=True,
    help="The API answers only requests with one of these keys. Repeatable. Other users can see "
    "a flag, so prefer TINYREC_API_KEY.",
)
@option(
    "--server-key",
    "server_keys",
    type=Parsed("KEY", values.api_keys),
    multiple=True,
    help="A key that stays on your servers. Orders, reports, sales figures and asking by userid "
    "need one, unless nothing is set and --host is loopback. Repeatable. Prefer "
    "TINYREC_SERVER_KEY.",
)
@option(
    "--server-key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    show_default=f"{DEFAULT_FOLDER}/server-key, if a key is needed",
    help="Read the server key here, unless one is given. A missing file is made, with a new one.",
)
@option(
    "--trust-network",
    "trusts_network",
    is_flag=True,
    help="Only your own servers can reach this one, so they need no server key.",
)
@option(
    "--published-host",
    metavar="HOST",
    help="In a container, the address at which the port is published. If that is loopback, "
    "callers are trusted as they are with a --host of loopback.",
)
@option(
    "--admin-token",
    type=Parsed("TOKEN", values.admin_token),
    help="The console and the admin routes need this. Other users can see a flag, so prefer "
    "TINYREC_ADMIN_TOKEN.",
)
@option(
    "--admin-token-file",
    type=click.Path(dir_okay=False, path_type=Path),
    show_default=f"{DEFAULT_FOLDER}/admin-token",
    help="Read the admin token here, unless one is given. A missing file is made, with a new one.",
)
@option(
    "--allow-host",
    "hosts",
    type=Parsed("NAME", values.host_names),
    multiple=True,
    help="A name by which the console may be reached, beside localhost and addresses. Repeatable.",
)
@option(
    "--rules-copy",
    metavar="DIR",
    default=ServeOptions.rules_copy,
    help="Where a mixer keeps the rules and the catalog, also for a start without a database.",
)
@option(
    "--event-workers",
    type=click.IntRange(0, 64),
    default=ServeOptions.event_workers,
    metavar="N",
    help="Processes beside the mixer that count events. With 0, run `tinyrec events work`.",
)
@option(
    "--event-rate",
    type=click.IntRange(min=0),
    default=ServeOptions.event_rate,
    metavar="N",
    help="Events a second that one address may send to a mixer process. 0 lifts the limit.",
)
@option(
    "--people-per-address",
    type=click.IntRange(0, 1000),
    default=ServeOptions.people_per_address,
    metavar="N",
    help="How many people the pages at one address may add to an experiment each week. Half as "
    "many may add to an item's views each day. 0 lifts the limits.",
)
@option(
    "--rebuild-every",
    "rebuild_seconds",
    type=Parsed("DURATION|never", values.interval_or_never),
    default="1h",
    help="How often to build again, if the database has new events or orders.",
)
@option("--demo-shop", is_flag=True, help="Also serve the demo's shop page, at /shop.")
@log_format_option
@option("--log-requests", is_flag=True, help="Log every request, and not only those that fail.")
@option(
    "--q2-header",
    type=Parsed("TEXT", values.one_line),
    default=ServeOptions.q2_header,
    help="The first line of every reply from /q2.",
)
@database_options.now_option
@timezone_option("The zone of a --now that names none.")
@database_options.retain_option
def serve(
    origins: _Repeated,
    keys: _Repeated,
    server_keys: _Repeated,
    hosts: _Repeated,
    admin_token: str | None,
    admin_token_file: Path | None,
    server_key_file: Path | None,
    published_host: str | None,
    now: str | None,
    timezone: str,
    **settings: Any,
) -> None:
    options = ServeOptions(
        allowed_origins=tuple(chain(*origins)),
        api_keys=tuple(chain(*keys)),
        server_keys=tuple(chain(*server_keys)),
        allowed_hosts=tuple(chain(*hosts)),
        admin_token=admin_token or "",
        now=database_options.read_now(now, timezone),
        **settings,
    )
    say = logging.info if options.log_format == "json" else note
    name = options.service or "recommendations"

    has_console = options.service in (None, "mixer")
    if has_console:
        files = SecretFiles(admin_token_file, server_key_file)
        options, notes = with_credentials(options, files, published_host)

    def announce(address: str) -> None:
        for line in notes() if has_console else ():
            say(line)
        if has_console and options.log_format == "json":  # which programs collect and keep
            say(f"The console is {address}/")
        elif has_console:
            link = sign_in_link(address, options)
            say(f"The console is {link} (this link signs in for {LINK_MINUTES} minutes)")
        say(f"Serving {name} at {address}. Ctrl-C stops.")

    parent.serve(options, announce)
