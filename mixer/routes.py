"""The mixer's HTTP routes."""

import asyncio
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from mixer.parameters import PARAMETERS, UserTokenCheck, parse_request
from mixer.pipeline import Mixer
from mixer.reply import Reply, Trace
from mixer.request import Request
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.rulebook import Record
from tinyrec.serving.access import Access, Role
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route
from tinyrec.storage.database.polled_document import PolledDocument


@dataclass(frozen=True)
class MixerRoutes:
    _mixer: Mixer
    _rules: PolledDocument[Record, ActiveRules]
    _catalog: LiveCatalog
    _access: Access

    @route("GET /api/v1/recommend", Role.PAGE, *PARAMETERS, reply=Reply)
    async def recommend(self, http: HttpRequest) -> Response:
        """Items to show beside an item, to a user, or both. An unknown id gets an empty list."""
        access = self._access
        request = self._parse(http, None if http.role.is_server else access.is_user_token)
        if request.lacks_user_token and access.shows_other_key(http.headers):
            # A backend with a wrong key must not get strangers' lists unawares.
            raise access.refusal(Role.SERVER, http.headers, http.peer, "this userid")
        reply = await self._answer(request, http)
        trouble = f"answered without {reply.degraded[0]}" if reply.degraded else ""
        body = msgspec.json.encode(reply)
        del reply
        # A batch's replies are all made before any is sent, while the processor's cache is warm.
        await asyncio.sleep(0)
        return Response(body, trouble=trouble)

    @route("GET /admin/v1/trace", Role.ADMIN, *PARAMETERS, reply=Trace)
    async def trace(self, http: HttpRequest) -> Reply:
        """A recommendation with reasons, details, and the lists that it was made of."""
        request = replace(self._parse(http, None), explain=True, details=True, trace=True)
        return await self._answer(request, http)

    async def _answer(self, request: Request, http: HttpRequest) -> Reply:
        reply = await self._mixer.recommend(request, http.arrived, self._catalog.value)
        if self._rules.trouble:
            reply.degraded.append("rules")
        if self._catalog.value and self._catalog.trouble:
            reply.degraded.append("catalog")
        return reply

    def _parse(self, http: HttpRequest, is_user_token: UserTokenCheck | None) -> Request:
        if (rules := self._rules.value) is None:
            message = f"the rules cannot be read, and they may hide any item: {self._rules.trouble}"
            raise ServiceError(Code.UNAVAILABLE, message)
        if not self._catalog.is_known:
            message = (
                f"the catalog is not known, and any item may be sold out: {self._catalog.trouble}"
            )
            raise ServiceError(Code.UNAVAILABLE, message)
        return parse_request(http.arguments, http.id, rules, is_user_token, self._catalog.schema)
