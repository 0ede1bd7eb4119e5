"""The routes that tell an operator how a server is.

Each process writes its own files in one folder. Give every metric a label: an unlabelled one opens
its file on import, before `write_metrics_as` can name it.
"""

import re
from collections.abc import Awaitable, Callable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route, always, json_reply

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
SECONDS_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

_SALES_FIGURES = re.compile(rb'^.*\{type="(?:order|payment)"\}.*\n', re.MULTILINE)


def write_metrics_as(slot: int) -> None:
    """A process that replaces a dead one takes over its files: no count drops, no gauge lingers."""
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]


def metrics_text() -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def status_routes(unready: Callable[[], Awaitable[list[str]]]) -> dict[str, Route]:
    """`unready` names what the server depends on and cannot use."""

    async def ready(_: HttpRequest) -> Response:
        if names := await unready():
            raise ServiceError(Code.UNAVAILABLE, f"not ready: {', '.join(names)}")
        return json_reply({"status": "ready"})

    return {"/healthz": constant({"status": "alive"}), "/readyz": ready, "/metrics": _metrics}


def constant(document: object) -> Route:
    return always(json_reply(document))


async def _metrics(http: HttpRequest) -> Response:
    text = metrics_text() if http.role.is_server else _SALES_FIGURES.sub(b"", metrics_text())
    return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
