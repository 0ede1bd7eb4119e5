"""The mixer's HTTP routes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from mixer.page_parameters import PAGE_BODY, PAGE_PARAMETERS, slots_in_body, slots_in_query
from mixer.parameters import (
    PARAMETERS,
    RANK_PARAMETERS,
    SLOT,
    RequestContext,
    parse_ranking,
    parse_request,
    slot_criteria,
)
from mixer.pipeline import Mixer
from mixer.reply import PageReply, Reply, SlotReply, Trace
from mixer.request import Request
from mixer.sharing import OnePage
from mixer.slot_fills import SlotFills
from mixer.sources import STRATEGIES
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.catalog.schema import Kind
from tinyrec.rules.active_rules import ActiveRules
from tinyrec.rules.kinds import SlotSettings
from tinyrec.rules.rulebook import Record
from tinyrec.serving.access import Access, Role
from tinyrec.serving.arguments import Arguments, invalid, json_body
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import ErrorBody, HttpRequest, Response, refusal
from tinyrec.serving.json_arguments import arguments_in, body_type
from tinyrec.serving.routes import route
from tinyrec.storage.database.polled_document import PolledDocument

_RECOMMEND_BODY = body_type("RecommendRequest", "The parameters of a list.", PARAMETERS)
_RANK_BODY = body_type("RankRequest", "Items to put in order, and for whom.", RANK_PARAMETERS)


class FilterFields(msgspec.Struct, frozen=True):
    fields: dict[str, Kind]


@dataclass(frozen=True)
class MixerRoutes:
    _mixer: Mixer
    _rules: PolledDocument[Record, ActiveRules]
    _catalog: LiveCatalog
    _access: Access
    _fills: SlotFills

    @route("GET /api/v1/recommend", Role.PAGE, *PARAMETERS, reply=Reply)
    async def recommend(self, http: HttpRequest) -> Response:
        """Items to show beside an item, to a user, or both. An unknown id gets an empty list."""
        return await self._list(http.arguments, http)

    @route(
        "POST /api/v1/recommend",
        Role.PAGE,
        body=_RECOMMEND_BODY,
        reply=Reply,
        takes_long_lists=True,
    )
    async def recommend_by_post(self, http: HttpRequest) -> Response:
        """As the GET, with the parameters as a JSON object. It changes nothing."""
        return await self._list(arguments_in(http.body, PARAMETERS), http)

    @route("GET /api/v1/page", Role.PAGE, *PAGE_PARAMETERS, reply=PageReply)
    async def page(self, http: HttpRequest) -> Response:
        """The lists of several slots, with no item twice."""
        return await self._page(slots_in_query(http.arguments), http)

    @route("POST /api/v1/page", Role.PAGE, body=PAGE_BODY, reply=PageReply, takes_long_lists=True)
    async def page_by_post(self, http: HttpRequest) -> Response:
        """As the GET, and each slot may have parameters of its own. It changes nothing."""
        return await self._page(slots_in_body(http.body), http)

    @route("POST /api/v1/rank", Role.PAGE, body=_RANK_BODY, reply=Reply, takes_long_lists=True)
    async def rank(self, http: HttpRequest) -> Response:
        """The given items, each once, best first for this person. It changes nothing."""
        arguments = arguments_in(http.body, RANK_PARAMETERS)
        request = self._parsed(arguments, self._context(http), parse_ranking)
        self._check_key(request, http)
        try:
            reply = await self._mixer.rank(request, http.arrived, self._catalog.value)
        except ServiceError:
            self._fills.count(request, None)
            raise
        self._fills.count_ranking(request)
        reply.degraded += self._stale()
        return await _response(reply, _trouble_of(reply))

    @route("GET /admin/v1/trace", Role.ADMIN, *PARAMETERS, reply=Trace)
    async def trace(self, http: HttpRequest) -> Reply:
        """A recommendation with reasons, details, and the lists that it was made of."""
        return await self._trace(self._context(http), http)

    @route("POST /admin/v1/trace", Role.ADMIN, *PARAMETERS, body=SlotSettings, reply=Trace)
    async def preview(self, http: HttpRequest) -> Reply:
        """As the GET, if `slot` had these options and pins. It changes nothing."""
        if not (name := SLOT.of(http.arguments)):
            raise invalid("slot is missing")
        settings, context = json_body(http.body, SlotSettings), self._context(http)
        if settings.options.strategy not in STRATEGIES:
            raise invalid(f"strategy must be one of {', '.join(STRATEGIES)}")
        slot_criteria(settings.options, context.schema)  # a fault is the caller's, and no 503
        rules = context.rules.with_slot(name, settings)
        return await self._trace(context._replace(rules=rules), http)

    @route("GET /admin/v1/fields", Role.ADMIN)
    async def fields(self, _: HttpRequest) -> FilterFields:
        """What a filter, a boost or a cap can name."""
        return FilterFields(self._catalog.schema.kinds)

    async def _trace(self, context: RequestContext, http: HttpRequest) -> Reply:
        request = parse_request(http.arguments, context)
        request = replace(request, explain=True, details=True, trace=True)
        reply = await self._mixer.recommend(request, http.arrived, self._catalog.value)
        reply.degraded += self._stale()
        return reply

    async def _list(self, arguments: Arguments, http: HttpRequest) -> Response:
        self._check_key(request := self._parsed(arguments, self._context(http)), http)
        try:
            reply = await self._mixer.recommend(request, http.arrived, self._catalog.value)
        except ServiceError:
            self._fills.count(request, None)
            raise
        self._fills.count(request, reply)
        reply.degraded += self._stale()
        return await _response(reply, _trouble_of(reply))

    async def _page(self, slots: dict[str, Arguments], http: HttpRequest) -> Response:
        """A slot that fails must not take the rest of the page with it."""
        context, catalog = self._context(http), self._catalog.value
        requests, outcomes = dict[str, Request](), dict[str, Reply | ServiceError]()
        for key, arguments in slots.items():
            try:
                requests[key] = self._parsed(arguments, context)
            except ServiceError as error:
                outcomes[key] = error
        for request in (asked := list(requests.values())):
            self._check_key(request, http)
        found = await self._mixer.recommend_all(
            asked, http.arrived, catalog, OnePage(asked, catalog)
        )
        outcomes.update(zip(requests, found, strict=True))
        for request, one in zip(asked, found, strict=True):
            self._fills.count(request, None if isinstance(one, ServiceError) else one)
        errors = [one for key in slots if isinstance(one := outcomes[key], ServiceError)]
        if len(errors) == len(slots):
            raise errors[0]
        page, stale, trouble = PageReply({}), self._stale(), ""
        for key in slots:
            if isinstance(one := outcomes[key], ServiceError):
                told = ErrorBody(one.code, one.message_for(http.role.is_server))
                page.slots[key] = SlotReply([], [], error=told)
                trouble = trouble or refusal(one).trouble
            else:
                degraded = one.degraded + stale
                page.slots[key] = SlotReply(
                    one.items, degraded, one.notes, one.tracking, one.currency
                )
                trouble = trouble or _trouble_of(page.slots[key])
        return await _response(page, trouble)

    def _parsed(
        self,
        arguments: Arguments,
        context: RequestContext,
        parse: Callable[[Arguments, RequestContext], Request] = parse_request,
    ) -> Request:
        """A refusal counts against its slot, whose snippet may lack the item, say."""
        try:
            return parse(arguments, context)
        except ServiceError:
            if context.rules.has_slot(slot := SLOT.of(arguments)):
                self._fills.count_failure(slot)
            raise

    def _context(self, http: HttpRequest) -> RequestContext:
        if (rules := self._rules.value) is None:
            message = "the rules cannot be read, and they may hide any item"
            raise ServiceError(Code.UNAVAILABLE, message, cause=self._rules.trouble)
        if not self._catalog.is_known:
            message = "the catalog is not known, and any item may be sold out"
            raise ServiceError(Code.UNAVAILABLE, message, cause=self._catalog.trouble)
        is_user_token = None if http.role.is_server else self._access.is_user_token
        return RequestContext(http.id, rules, is_user_token, self._catalog.schema)

    def _check_key(self, request: Request, http: HttpRequest) -> None:
        """A backend with a wrong key must not get strangers' lists unawares."""
        if request.lacks_user_token and self._access.shows_other_key(http.headers):
            raise self._access.refusal(Role.SERVER, http.headers, http.peer, "this userid")

    def _stale(self) -> list[str]:
        stale = ["rules"] if self._rules.trouble else []
        return [*stale, "catalog"] if self._catalog.value and self._catalog.trouble else stale


def _trouble_of(reply: Reply) -> str:
    return f"answered without {reply.degraded[0]}" if reply.degraded else ""


async def _response(reply: Reply | PageReply, trouble: str) -> Response:
    body = msgspec.json.encode(reply)
    # A batch's replies are all made before any is sent, while the processor's cache is warm.
    await asyncio.sleep(0)
    return Response(body, trouble=trouble)
