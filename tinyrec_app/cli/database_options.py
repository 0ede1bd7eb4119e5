"""The options that say where sales, events and rules live, and at what time to look at them."""

import click

from tinyrec.events.log.addresses import KafkaAddress
from tinyrec.readers.errors import BadValueError
from tinyrec.storage.database.urls import DEFAULT_URL, parse_url
from tinyrec_app.cli import values
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed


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
    from tinyrec.storage.redis_clients import check_url  # large, and most shops have no Redis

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
    help="Where sales, events, rules and the catalog live: sqlite:///DIR/FILE, "
    "postgresql://USER:PASSWORD@HOST/DB or mysql://USER:PASSWORD@HOST/DB. Other users can see a "
    "flag, so put a password in TINYREC_DATABASE.",
)
redis_option = option(
    "--redis",
    "redis_url",
    type=Parsed("URL", _redis_url),
    help="Where the ranks' sorted sets and the live figures are kept: "
    "redis://[:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, or unix://. Put a password in "
    "TINYREC_REDIS.",
)
kafka_option = option(
    "--kafka",
    type=Parsed("HOSTS", _kafka_address),
    help="Keep the event log in Kafka, and not in the database: HOST:PORT[,HOST:PORT...][/TOPIC]. "
    "For TLS, put kafkas://[USER:PASSWORD@] before that. Put a password in TINYREC_KAFKA.",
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
