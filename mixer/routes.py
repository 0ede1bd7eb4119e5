"""The mixer's HTTP routes."""

import asyncio
from dataclasses import dataclass

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from mixer.parameters import PARAMETERS, UserTokenCheck, parse_request
from mixer.pipeline import Mixer
from mixer.reply import Reply, Trace
from mixer.request import Request
from tinyrec.catalog.details import NO_DETAILS, Details, DetailsIndex
from tinyrec.ids import Item
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.rulebook import Record
from tinyrec.serving.access import Access, Role
from tinyrec.serving.arguments import Repeated
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route
from tinyrec.storage.database.polled_document import PolledDocument

ITEMS_TO_LOOK_UP = Repeated("item", "SHOP:ITEM, or :ITEM for any shop's.")


class ItemDetails(Struct, frozen=True):
    title: str | None
    picture: str | None
    link: str | None


class DetailsReply(Struct, frozen=True):
    items: list[ItemDetails]


@dataclass(frozen=True)
class MixerRoutes:
    _mixer: Mixer
    _rules: PolledDocument[Record, ActiveRules]
    _details: PolledDocument[Details, DetailsIndex]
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

    @route("GET /admin/v1/details", Role.ADMIN, ITEMS_TO_LOOK_UP)
    async def details(self, http: HttpRequest) -> DetailsReply:
        """The details of some items, in order."""
        return look_up(self._details.value, http)

    async def _answer(self, request: Request, http: HttpRequest) -> Reply:
        details = self._details.value or NO_DETAILS
        reply = await self._mixer.recommend(request, http.arrived, details)
        if self._rules.trouble:
            reply.degraded.append("rules")
        return reply

    def _parse(self, http: HttpRequest, is_user_token: UserTokenCheck | None) -> Request:
        if (rules := self._rules.value) is None:
            message = f"the rules cannot be read, and they may hide any item: {self._rules.trouble}"
            raise ServiceError(Code.UNAVAILABLE, message)
        return parse_request(http.arguments, http.id, rules, is_user_token)


def look_up(index: DetailsIndex | None, http: HttpRequest) -> DetailsReply:
    index = index or NO_DETAILS
    items = [Item.parse(item, "item") for item in ITEMS_TO_LOOK_UP.of(http.arguments)]
    found = (index.of(*item) if item.shopid else index.in_any_shop(item.itemid) for item in items)
    return DetailsReply(
        [ItemDetails(one.title or None, one.picture or None, one.link or None) for one in found]
    )
