"""Read a topic, parse each event and count it in memory. It stores nothing, and credits no order.

Usage: plain_consumer.py HOSTS TOPIC MESSAGES
"""

import json
import sys
from collections import Counter

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

hosts, topic, left = sys.argv[1], sys.argv[2], int(sys.argv[3])
consumer = Consumer({"bootstrap.servers": hosts, "group.id": "peer", "fetch.queue.backoff.ms": 20})
partitions = consumer.list_topics(topic).topics[topic].partitions
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in partitions])
counts: Counter[tuple[object, ...]] = Counter()
while left > 0:
    for message in consumer.consume(min(left, 20_000), 0.2):
        event = json.loads(message.value() or b"")
        counts[event["time"] // 60, event["type"], event["platform"], event.get("slot")] += 1
        left -= 1
