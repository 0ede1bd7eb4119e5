"""The HTTP routes of live evaluation, and the shapes of their bodies."""

from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from tinyrec.background import Deferred
from tinyrec.events.zones import zone_names
from tinyrec.serving.access import SHOP_SERVER, Role
from tinyrec.serving.arguments import Choice, Text
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of

if TYPE_CHECKING:
    from tinyrec.events.service import EventService

_CSV = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="tinyrec-report.csv"',
}
_SCRIPT = {"Content-Type": "text/javascript; charset=utf-8", "Cache-Control": "max-age=300"}

_SENT = Text("sent", "The time by the sender's clock, by which events' times are corrected.", 64)
_REPORT = (
    Text(
        "by",
        "With commas between: minute, hour or day, and any of channel, platform, slot, strategy, "
        "experiment and variant.",
        200,
    ),
    Text("from", "The first moment: epoch seconds or milliseconds, or an ISO date.", 200),
    Text("to", "The first moment that is left out.", 200),
    Text("timezone", "Of hours, days, and times that name no zone. By default, UTC.", 200),
)
_FORMAT = Choice("format", "The CSV is safe to open in a spreadsheet.", ("json", "csv"))
_EXPERIMENT = Text("name", "The experiment's.", 200)

_Cell = str | float | None


class SentItem(Struct):
    """An item of an event. Its quantity and amount count in orders and payments."""

    itemid: _Cell = None
    shopid: _Cell = None
    quantity: _Cell = None
    amount: _Cell = None


class SentEvent(SentItem):
    """An event as the collector takes it. It has `items`, or the fields of its one item.

    A field may have another usual name, such as user_id for userid. Unknown fields are ignored.
    """

    type: Annotated[
        str | None,
        Meta(description="view, impression, click, cart, order, payment, login or assignment."),
    ] = None
    id: Annotated[_Cell, Meta(description="An event that is sent twice counts once by it.")] = None
    time: Annotated[_Cell, Meta(description="Epoch time or an ISO date. By default, now.")] = None
    userid: _Cell = None
    user_token: Annotated[_Cell, Meta(description="A page's userid is left out without it.")] = None
    visitorid: _Cell = None
    platform: _Cell = None
    slot: _Cell = None
    strategy: _Cell = None
    experiment: _Cell = None
    variant: _Cell = None
    request_id: _Cell = None
    order_id: _Cell = None
    items: list[SentItem] | str | None = None


class Accepted(Struct):
    accepted: int


class ReportRow(Struct):
    """It has the names in `by`, null where the events had none. A rate of nothing is null."""

    views: Annotated[int, Meta(description="Pages")]
    impressions: Annotated[int, Meta(description="Slots shown")]
    delivered: Annotated[int, Meta(description="Items in them")]
    clicks: Annotated[int, Meta(description="Recommended items clicked")]
    orders: Annotated[int, Meta(description="Order lines credited to a click")]
    payments: Annotated[int, Meta(description="Those of them that are paid")]
    revenue: Annotated[float, Meta(description="Their paid amounts, less refunds")]
    item_ctr: Annotated[float | None, Meta(description="clicks / delivered")]
    impression_ctr: Annotated[float | None, Meta(description="clicks / impressions")]
    display_rate: Annotated[float | None, Meta(description="impressions / views")]
    order_rate: Annotated[float | None, Meta(description="orders / clicks")]
    payment_rate: Annotated[float | None, Meta(description="payments / clicks")]
    carts: Annotated[int, Meta(description="Items put in a cart that are credited to a click")]
    cart_rate: Annotated[float | None, Meta(description="carts / clicks")]
    minute: str | None = None
    hour: str | None = None
    day: str | None = None
    channel: str | None = None
    platform: str | None = None
    slot: str | None = None
    strategy: str | None = None
    experiment: str | None = None
    variant: str | None = None


class TrafficReport(Struct):
    rows: list[ReportRow]
    simulated: Annotated[bool, Meta(description="Whether they include the demo's made-up shoppers")]


class LiveReport(Struct):
    rows: list[ReportRow]
    now: float
    source: Literal["redis", "database"]


class TimeZones(Struct):
    zones: list[str]


class EventRoutes:
    def __init__(self, service: "Deferred[EventService]") -> None:
        self._service = service
        self._tracker = Response(
            files(__package__).joinpath("tracker.js").read_bytes(), headers=_SCRIPT
        )

    @route(
        "POST /api/v1/events",
        Role.STRANGER,
        _SENT,
        body={"application/json": list[SentEvent] | SentEvent, "application/jsonl": str},
        reply=Accepted,
        status=HTTPStatus.ACCEPTED,
        collects_events=True,
    )
    async def collect(self, http: HttpRequest) -> Response:
        """Store all of these events durably, or none. Orders and payments need a server key."""
        collector = (await self._service.get()).collector
        accepted = await collector.collect(http, _SENT.of(http.arguments))
        return Response(b'{"accepted":%d}' % accepted, HTTPStatus.ACCEPTED)

    @route(
        "GET /api/v1/reports",
        SHOP_SERVER,
        *_REPORT,
        _FORMAT,
        reply={"application/json": TrafficReport, "text/csv": str},
    )
    async def report(self, http: HttpRequest) -> Response:
        """Click-through and conversion over a range of time."""
        by, first, end, timezone = (parameter.of(http.arguments) for parameter in _REPORT)
        is_csv = _FORMAT.of(http.arguments) == "csv"
        body = await (await self._service.get()).report(by, first, end, timezone, is_csv)
        return Response(body, headers=_CSV if is_csv else None)

    @route("GET /api/v1/reports/live", SHOP_SERVER, reply=LiveReport)
    async def live_report(self, _: HttpRequest) -> Response:
        """The last 60 minutes, by minute and platform."""
        return Response(await (await self._service.get()).live_report())

    @route(
        "GET /api/v1/experiments/{name}",
        SHOP_SERVER,
        _EXPERIMENT,
        reply="tinyrec.experiments.results:LiveResults",
    )
    async def experiment_results(self, http: HttpRequest) -> Response:
        """Each variant's figures, lift and interval, and the verdict."""
        name = _EXPERIMENT.of(http.arguments)
        return Response(await (await self._service.get()).experiment_results(name))

    @route("GET /admin/v1/events", Role.ADMIN, reply="tinyrec.events.status:Pipeline")
    async def pipeline(self, _: HttpRequest) -> Response:
        """The event pipeline's lag, totals and latest actions."""
        return Response(await (await self._service.get()).status())

    @route("GET /admin/v1/timezones", Role.ADMIN)
    def time_zones(self, _: HttpRequest) -> TimeZones:
        """The zones that a report can be in, by their present names."""
        return TimeZones(zone_names())

    @route("GET /tracker.js", Role.STRANGER, reply=text_of("text/javascript"))
    async def tracker(self, _: HttpRequest) -> Response:
        """The script that reports views, impressions and clicks."""
        return self._tracker
