"""The routes that tell an operator how a server is."""

import re
from collections.abc import Awaitable, Callable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from serving.errors import Code, ServiceError
from serving.http_messages import HttpRequest, Response, Route, always, json_reply
from serving.metrics import metrics_text

_SALES_FIGURES = re.compile(rb'^.*\{type="(?:order|payment)"\}.*\n', re.MULTILINE)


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
