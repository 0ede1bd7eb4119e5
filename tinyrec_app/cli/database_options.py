"""The options that say where sales, events and rules live, and at what time to look at them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from tinyrec.events.log.addresses import KafkaAddress
from tinyrec.readers.errors import BadValueError
from tinyrec.storage.database.urls import DEFAULT_URL, MysqlUrl, parse_url
from tinyrec_app.cli import values
from tinyrec_app.cli.output import note
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database


@contextmanager
def open_database(url: str, may_be_lost: bool = False) -> Iterator["Database"]:
    """A lost one is refused, or a command that only reads would take it for an empty one."""
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.marks import raise_if_file_is_lost

    with closing(Database(parse_url(url))) as database:
        if not may_be_lost:
            raise_if_file_is_lost(database.url)
        yield database
        # Another host may have known one there. A SQLite file has its mark beside it.
        if database.was_made and isinstance(database.url, MysqlUrl) and not may_be_lost:
            note(f"Made a new database, {database}, where there were no tables.")


def read_now(text: str | None, timezone: str) -> float | None:
    if text is None:
        return None
    from tinyrec.readers.times import SECOND, TimeReader

    try:
        return TimeReader(timezone).read(text) / SECOND
    except BadValueError:
        message = f"{text!r} is not a time such as 2021-09-30T18:00:00Z or 1633024800"
        raise click.BadParameter(message, param_hint="'--now'") from None


def _sql_url(text: str) -> str:
    parse_url(text)
    return text


def _redis_url(text: str) -> str:
    from tinyrec.storage.redis_clients import check_url

    check_url(text)
    return text


def _kafka_address(text: str) -> str:
    KafkaAddress.parse(text)
    return text


SQL_URL = Parsed("URL", _sql_url)

database_option = option(
    "--database",
    "database_url",
    type=SQL_URL,
    default=DEFAULT_URL,
    help="Where sales, events, rules and item details live: sqlite:///DIR/FILE or "
    "mysql://USER:PASSWORD@HOST/DB. Other users can see a flag, so put a password in "
    "TINYREC_DATABASE.",
)
redis_option = option(
    "--redis",
    "redis_url",
    type=Parsed("URL", _redis_url),
    help="Where the ranks' sorted sets and the live figures are kept: "
    "redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, or unix://.",
)
kafka_option = option(
    "--kafka",
    type=Parsed("HOSTS", _kafka_address),
    help="Keep the event log in Kafka, and not in the database: HOST:PORT[,HOST:PORT...][/TOPIC].",
)
now_option = option(
    "--now",
    metavar="TIME",
    help="Pin the clock, to see sales ranks as they were. It changes nothing stored.",
)
retain_option = option(
    "--retain",
    "retain_days",
    type=Parsed("DAYS", values.retention),
    show_default="for ever",
    help="Purge the detail of older sales. Lifetime totals stay, and no sale can load twice.",
)
