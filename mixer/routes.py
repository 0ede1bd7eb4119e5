"""The mixer's HTTP routes."""

import asyncio
from collections.abc import Iterable
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from mixer.mixing import Recommendation
from mixer.offers import Offer
from mixer.request import Request
from mixer.service import Mixer, Reply, reply_of
from mixer.tracing import traced
from tinyrec.catalog.details import NO_DETAILS, Details, DetailsIndex
from tinyrec.ids import Item
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.rulebook import Record
from tinyrec.serving.access import Access, Role
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route, json_reply
from tinyrec.storage.database.polled_document import PolledDocument

RECOMMEND_PATH = "/api/v1/recommend"
TRACE_PATH = "/admin/v1/trace"
DETAILS_PATH = "/admin/v1/details"


def routes(
    mixer: Mixer,
    rules: PolledDocument[Record, ActiveRules],
    details: PolledDocument[Details, DetailsIndex],
    access: Access,
) -> dict[str, Route]:
    def rules_unknown() -> NoReturn:
        message = f"the rules cannot be read, and they may hide any item: {rules.trouble}"
        raise ServiceError(Code.UNAVAILABLE, message)

    def finished(reply: Reply, with_details: bool) -> Reply:
        if with_details:
            reply = replace(reply, items=detailed(reply.items))
        if rules.trouble:
            reply = replace(reply, degraded=[*reply.degraded, "rules"])
        return reply

    def detailed(offers: Iterable[Offer | Recommendation]) -> list[Offer]:
        of = (details.value or NO_DETAILS).of
        return [_with_details(offer, of(offer.shopid, offer.itemid)) for offer in offers]

    async def recommend(http: HttpRequest) -> Response:
        check = None if http.role.is_server else access.is_user_token
        request = Request.parse(http.arguments, rules.value or rules_unknown(), check)
        if request.lacks_user_token and access.shows_other_key(http.headers):
            # A backend with a wrong key must not get strangers' lists unawares.
            raise access.refusal(Role.SERVER, http.headers, http.peer, "this userid")
        reply = await mixer.recommend(request, http.id, http.arrived)
        reply = finished(reply, request.options.details)
        trouble = f"answered without {reply.degraded[0]}" if reply.degraded else ""
        body = msgspec.json.encode(reply)
        del reply
        # A batch's replies are all made before any is sent, while the processor's cache is warm.
        await asyncio.sleep(0)
        return Response(body, trouble=trouble)

    async def trace(http: HttpRequest) -> Response:
        in_force = rules.value or rules_unknown()
        request = Request.parse({**http.arguments, "explain": [b"true"]}, in_force)
        gathered, chosen = await mixer.choose(request, http.id, http.arrived, in_full=True)
        reply = finished(reply_of(request, http.id, gathered, chosen), with_details=True)
        lists = traced(request, gathered.lists, chosen, detailed)
        return json_reply({**msgspec.to_builtins(reply), "lists": lists})

    async def look_up(http: HttpRequest) -> Response:
        index = details.value or NO_DETAILS
        items = [Item.parse(item, "item") for item in http.arguments.get("item", ())]
        found = (
            index.of(*item) if item.shopid else index.in_any_shop(item.itemid) for item in items
        )
        return json_reply({"items": list(map(_fields, found))})

    return {RECOMMEND_PATH: recommend, TRACE_PATH: trace, DETAILS_PATH: look_up}


def _with_details(offer: Offer | Recommendation, details: Details) -> Offer:
    assert isinstance(offer, Offer)  # a request for details has options
    return replace(offer, **_fields(details))


def _fields(details: Details) -> dict[str, str | None]:
    return {
        "title": details.title or None,
        "picture": details.picture or None,
        "link": details.link or None,
    }
