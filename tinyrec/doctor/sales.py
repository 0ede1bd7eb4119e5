"""Whether the database, Redis and Kafka can be reached."""

from collections.abc import Iterator
from contextlib import closing

from database.errors import DatabaseError
from database.urls import DEFAULT_URL, is_absent, parse_url
from tinyrec.doctor.finding import CHECK_SECONDS, Finding


def check_database(text: str) -> Iterator[Finding]:
    """A shop that ranks no sales has no database, and hears nothing of it."""
    if is_absent(url := parse_url(text)) and text == DEFAULT_URL:
        return
    from database.connections import Database
    from database.versions import stored_version
    from sales_rank.ledger import read_state

    try:
        with closing(Database(url, CHECK_SECONDS)) as database:
            if not stored_version(database):
                yield Finding(
                    "warning",
                    "database",
                    f"{url} is empty",
                    "Check --database, or load sales or events",
                )
                return
            with database.reading() as connection:
                sales = read_state(connection).sales
    except DatabaseError as error:
        yield Finding("failed", "database", str(error), "Check --database, and that it is running")
    else:
        yield Finding("ok", "database", f"{url} can be read. Sales in it: {sales:,}")


def check_redis(url: str) -> Finding:
    import redis

    from sales_rank.sorted_sets.clients import connect

    try:
        with connect(url) as client:
            client.ping()
    except redis.RedisError as error:
        return Finding("warning", "redis", str(error), "Check --redis, and that it is running")
    return Finding("ok", "redis", "it answers")


def check_kafka(address: str) -> Finding:
    from analytics.log.addresses import KafkaAddress
    from analytics.log.kafka import count_brokers

    try:
        brokers = count_brokers(KafkaAddress.parse(address))
    except DatabaseError as error:
        return Finding("failed", "kafka", str(error), "Check --kafka, and that it is running")
    return Finding("ok", "kafka", f"it answers. Brokers: {brokers}")
