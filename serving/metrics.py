"""Prometheus metrics, added up over all the processes of one parent.

Each process writes its own files in one folder. Give every metric a label: an unlabelled one opens
its file on import, before `write_metrics_as` can name it.
"""

from prometheus_client import CollectorRegistry, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
SECONDS_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


def write_metrics_as(slot: int) -> None:
    """A process that replaces a dead one takes over its files: no count drops, no gauge lingers."""
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]


def metrics_text() -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
