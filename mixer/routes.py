"""The mixer's HTTP routes."""

import msgspec

from mixer.request import Request
from mixer.service import Mixer
from serving.http_messages import HttpRequest, Response, Route


def routes(mixer: Mixer) -> dict[str, Route]:
    async def recommend(http: HttpRequest) -> Response:
        reply = await mixer.recommend(Request.parse(http.arguments), http.id, http.arrived)
        trouble = f"answered without {reply.degraded[0]}" if reply.degraded else ""
        return Response(msgspec.json.encode(reply), trouble=trouble)

    return {"/api/v1/recommend": recommend}
