"""All the routes of a mixer, and the OpenAPI document that describes them."""

from typing import Any

from mixer.given_items import GIVEN
from mixer.reply import PINNED
from mixer.routes import MixerRoutes
from mixer.sources import SOURCES, STRATEGIES
from tinyrec.background import Deferred
from tinyrec.catalog.routes import CatalogRoutes
from tinyrec.contacts.routes import ContactRoutes
from tinyrec.events.routes import EventRoutes
from tinyrec.people.routes import PeopleRoutes
from tinyrec.rules.routes import RuleRoutes
from tinyrec.sales.routes import SalesRoutes
from tinyrec.serving.access import Role
from tinyrec.serving.http_messages import HttpRequest, Response, as_response
from tinyrec.serving.openapi import openapi_document
from tinyrec.serving.routes import route, routes_of
from tinyrec.serving.status_routes import StatusRoutes
from tinyrec_app.console.generations import GenerationRoutes
from tinyrec_app.console.lookups import LookupRoutes
from tinyrec_app.console.pages import ConsoleRoutes
from tinyrec_app.console.quality import QualityRoutes
from tinyrec_app.console.rebuilds import RebuildRoutes
from tinyrec_app.console.setup import SetupRoutes
from tinyrec_app.console.uploads import UploadRoutes


class OpenApiRoutes:
    def __init__(self) -> None:
        self._reply = Deferred(lambda: as_response(document()))

    @route("GET /openapi.json", Role.STRANGER, reply=dict)
    async def openapi(self, _: HttpRequest) -> Response:
        """These routes and their types, as OpenAPI 3.1."""
        return await self._reply.get()


ROUTES = tuple(
    routes_of(
        MixerRoutes,
        CatalogRoutes,
        RuleRoutes,
        SalesRoutes,
        ContactRoutes,
        EventRoutes,
        PeopleRoutes,
        GenerationRoutes,
        RebuildRoutes,
        SetupRoutes,
        QualityRoutes,
        LookupRoutes,
        UploadRoutes,
        ConsoleRoutes,
        StatusRoutes,
        OpenApiRoutes,
    )
)


def document() -> dict[str, Any]:
    return openapi_document(
        ROUTES, {"StrategyName": STRATEGIES, "SourceName": [*SOURCES, PINNED, GIVEN.name]}
    )
