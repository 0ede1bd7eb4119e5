"""The mixer's HTTP routes."""

from importlib.resources import files

import msgspec

from mixer.request import Request
from mixer.service import Mixer
from serving.http_messages import HttpRequest, Response, Route
from serving.status_routes import constant, status_routes


def routes(mixer: Mixer) -> dict[str, Route]:
    async def recommend(http: HttpRequest) -> Response:
        reply = await mixer.recommend(Request.parse(http.arguments), http.id, http.arrived)
        trouble = f"answered without {reply.degraded[0]}" if reply.degraded else ""
        return Response(msgspec.json.encode(reply), trouble=trouble)

    openapi = msgspec.json.decode(files("mixer").joinpath("openapi.json").read_bytes())
    return {
        "/api/v1/recommend": recommend,
        "/openapi.json": constant(openapi),
        **status_routes(mixer.unready),
    }
