"""Whether Redis and Kafka can be reached."""

from database.errors import DatabaseError
from tinyrec.doctor.finding import Finding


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
