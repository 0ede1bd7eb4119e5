"""The admin routes of the Set-up page: how far a shop has come, its sites, and its server key."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, structs

from tinyrec.rules.starter_slots import STARTER_SLOTS
from tinyrec.serving.access import Access, Role
from tinyrec.serving.arguments import Text, invalid, json_body
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.database.polled_document import DiskCopy
from tinyrec.storage.database.urls import Url, is_absent, parse_url
from tinyrec_app.console.commands import CommandStart, command_start
from tinyrec_app.servers.allowed_origins import (
    MAX_ORIGIN_LENGTH,
    AllowedOrigins,
    is_origin,
    origin_of,
)
from tinyrec_app.servers.credentials import keys_with_pages
from tinyrec_app.servers.options import ServeOptions
from tinyrec_app.servers.rebuilds import Rebuilds
from tinyrec_app.servers.refused_origins import RefusedOrigins

if TYPE_CHECKING:
    from tinyrec.readers.events import Event

_TIMEOUT_SECONDS = 10
_PLACEHOLDER = re.compile(r"\A(PRODUCT|SHOP)_ID\Z|\{\{|<\?")
"""A snippet's own word, or a template's expression that nothing has filled in."""
_ADDRESS = Text("address", "Of a site or of any of its pages.", 4000, is_required=True)
_ORIGIN = Text("origin", "As it is listed.", MAX_ORIGIN_LENGTH, is_required=True)

_Ending = Literal["trust in everyone", "API key as server key"]


class SetupSteps(Struct, frozen=True):
    """Which are done."""

    products: bool
    orders: bool
    site: bool
    slots: bool
    snippets: bool
    event: bool
    build: bool


class AllowedSite(Struct, frozen=True):
    origin: str
    is_fixed: Annotated[bool, Meta(description="Whether `--allow-origin` names it.")]


class RefusedSite(Struct, frozen=True):
    origin: str
    requests: int
    last_time: datetime


class LatestEvent(Struct, frozen=True):
    """It does not say whose it was."""

    type: str
    time: datetime
    shopid: str | None
    itemid: str | None
    slot: str
    fault: Annotated[
        Literal["placeholder", "not in catalog"] | None,
        Meta(description="What is wrong with the id of its item or shop."),
    ] = None


class ShopData(Struct, frozen=True):
    products: int = 0
    sales: int = 0
    has_orders: Annotated[bool, Meta(description="Whether a sale has an order or a buyer.")] = False
    slots: tuple[str, ...] = ()
    events: int = 0
    latest_event: LatestEvent | None = None
    is_tracking: Annotated[
        bool, Meta(description="Whether events have come, besides placeholders' and files' orders.")
    ] = False
    has_order_events: Annotated[
        bool, Meta(description="Whether reports and experiments have an order to count.")
    ] = False


class Setup(Struct, frozen=True):
    done: bool
    built: bool
    steps: SetupSteps
    data: ShopData
    missing_starter_slots: list[str]
    allowed: list[AllowedSite]
    refused: list[RefusedSite]
    first_site_ends: Annotated[
        _Ending | None,
        Meta(description="What stops for good when a site is allowed."),
    ]
    has_shops: bool
    needs_key: Annotated[bool, Meta(description="Whether a page needs an API key for lists.")]
    has_server_key: Annotated[bool, Meta(description="Now, or once a site is allowed.")]


class SiteAddress(Struct, frozen=True, forbid_unknown_fields=True):
    address: Annotated[str, Meta(max_length=4000, description="Of a site or a page.")]


class SiteOrigin(Struct, frozen=True):
    origin: str


class MadeSlots(Struct, frozen=True):
    made: list[str]


class ServerKey(Struct, frozen=True):
    key: str


@dataclass(frozen=True)
class SetupRoutes:
    _options: ServeOptions
    _access: Access
    _origins: AllowedOrigins
    _refused: RefusedOrigins
    _rebuilds: Rebuilds
    _has_shops: Callable[[], bool]
    """By the catalog and the sales."""
    _on_new_slots: Callable[[], None]

    @route("GET /admin/v1/setup", Role.ADMIN)
    def setup(self, _: HttpRequest) -> Setup:
        """Which steps of setting up are done, with the sites that are allowed and refused."""
        options, stored = self._options, self._origins.current()
        data, live = _shop_data(self._database), self._rebuilds.catalog().live
        origins = dict.fromkeys((*options.allowed_origins, *stored.origins))
        steps = SetupSteps(
            products=data.products > 0,
            orders=data.has_orders,
            site=bool(origins),
            slots=bool(data.slots),
            snippets=data.is_tracking,
            event=data.is_tracking,
            build=live is not None,
        )
        trust = None if stored.has_let_pages_in else options.with_pages
        ending: _Ending = "API key as server key" if options.api_keys else "trust in everyone"
        return Setup(
            done=all(structs.astuple(steps)),
            built=steps.build,
            steps=steps,
            data=data,
            missing_starter_slots=[s.name for s in STARTER_SLOTS if s.name not in data.slots],
            allowed=[AllowedSite(one, one in options.allowed_origins) for one in origins],
            refused=[
                RefusedSite(one.origin, one.requests, datetime.fromtimestamp(one.last_time, UTC))
                for one in self._refused.read()
                if one.origin not in origins and "*" not in origins
            ],
            first_site_ends=ending if trust else None,
            has_shops=self._has_shops() or bool(live and live.summary.get("has_shops")),
            needs_key=bool(options.api_keys),
            has_server_key=bool(trust.key_file if trust else self._access.policy.server_keys),
        )

    @route("GET /admin/v1/origins/preview", Role.ADMIN, _ADDRESS)
    async def preview_origin(self, http: HttpRequest) -> SiteOrigin:
        """The origin that this address would allow."""
        return SiteOrigin(origin_of(_ADDRESS.of(http.arguments)))

    @route("POST /admin/v1/origins", Role.ADMIN, body=SiteAddress)
    def allow_origin(self, http: HttpRequest) -> SiteOrigin:
        """Let a site's pages call the API, as `--allow-origin` does, on every mixer."""
        address = json_body(http.body, SiteAddress).address
        self._origins.add(origin := origin_of(address))
        return SiteOrigin(origin)

    @route("DELETE /admin/v1/origins", Role.ADMIN, _ORIGIN)
    def remove_origin(self, http: HttpRequest) -> SiteOrigin:
        """Stop letting a site's pages in. The server key stays needed."""
        if (origin := _ORIGIN.of(http.arguments)) in self._options.allowed_origins:
            raise invalid(
                f"{origin} is in the server's own settings, and can only be removed there"
            )
        if not is_origin(origin):
            raise invalid(f"{origin!r} is not an origin, such as https://shop.example")
        self._origins.remove(origin)
        return SiteOrigin(origin)

    @route("POST /admin/v1/server-key", Role.ADMIN)
    def server_key(self, _: HttpRequest) -> ServerKey:
        """The server key, or the one that is needed once a site is allowed, which this may make."""
        trust = self._options.with_pages
        if not (keys := keys_with_pages(trust) if trust else self._options.server_keys):
            raise ServiceError(Code.NOT_FOUND, "this server trusts its network, and has no key")
        return ServerKey(keys[-1])  # of OLD,NEW

    @route("POST /admin/v1/starter-slots", Role.ADMIN)
    def make_starter_slots(self, _: HttpRequest) -> MadeSlots:
        """Make the slots home, product, cart and category. One that exists stays as it is."""
        from tinyrec.rules.stored_rules import editing  # SQL is slow to import, and large
        from tinyrec.storage.database.connections import Database

        copy = DiskCopy(self._database, self._options.rules_copy)
        with closing(Database(self._database)) as database, editing(database, copy) as rulebook:
            missing = [slot for slot in STARTER_SLOTS if slot.name not in rulebook.slots]
            for slot in missing:
                rulebook.set_slot(slot)
        self._on_new_slots()
        return MadeSlots([slot.name for slot in missing])

    @route("GET /admin/v1/command", Role.ADMIN)
    def command(self, _: HttpRequest) -> CommandStart:
        """How a command must begin to reach this server's data from any folder."""
        return command_start(self._options)

    @property
    def _database(self) -> Url:
        return parse_url(self._options.database_url)


def _shop_data(url: Url) -> ShopData:
    """A database that is missing is not made."""
    if is_absent(url):
        return ShopData()
    import sqlalchemy as sa  # slow to import, and large

    from tinyrec.catalog.products import EVERY_SHOP
    from tinyrec.catalog.stored_catalog import read_items, read_moment
    from tinyrec.events import raw_events
    from tinyrec.events.credit import CART
    from tinyrec.events.state import read_state
    from tinyrec.rules.stored_rules import read_rulebook
    from tinyrec.sales import ledger
    from tinyrec.storage.database.connections import Database
    from tinyrec.storage.database.tables import event_lines, sales_lines
    from tinyrec.storage.database.versions import migrate, stored_version

    with closing(Database(url, _TIMEOUT_SECONDS, is_frugal=True)) as database:
        if not stored_version(database):
            return ShopData()
        migrate(database)
        slots = tuple(read_rulebook(database).slots)
        with database.reading() as connection:
            events, sold = raw_events.newest_events(connection), ledger.read_state(connection)
            has_lines = connection.scalar(sa.select(1).select_from(sales_lines).limit(1))
            products, counted = read_moment(connection).state.items, read_state(connection).counted
            is_ordered = (event_lines.c.line < CART) & (event_lines.c.time >= 0)
            has_order_events = connection.scalar(sa.select(1).where(is_ordered).limit(1))
            is_tracking, event = _tracking(events, counted)
            item = event.items[0] if event and event.items else None
            known = read_items(connection, [item.itemid]) if item and products else None
    latest = None
    if event:
        time = datetime.fromtimestamp(event.time, UTC)
        shopid, itemid = (item.shopid, item.itemid) if item else (None, None)
        latest = LatestEvent(event.type, time, shopid, itemid, event.slot)
        if _has_placeholder(event):
            latest = structs.replace(latest, fault="placeholder")
        elif known is not None and not {(shopid, itemid), (EVERY_SHOP, itemid)} & known.keys():
            latest = structs.replace(latest, fault="not in catalog")
    has_orders = bool(has_lines and sold.sales)
    return ShopData(
        products,
        sold.sales,
        has_orders,
        slots,
        counted,
        latest,
        is_tracking,
        bool(has_order_events),
    )


def _tracking(newest: "list[Event]", counted: int) -> "tuple[bool, Event | None]":
    """Whether the snippets work, and the event to show.

    Views decide, since a page whose tracker has a placeholder still reports its lists soundly.
    """
    from tinyrec.readers.events import OF_MONEY  # slow to import, and large

    def latest(events: "list[Event]") -> "Event | None":
        return max(events, key=lambda event: event.time, default=None)

    sent = [event for event in newest if event.via_http or event.type not in OF_MONEY]
    if not sent:
        return counted > len(newest), latest(newest) if counted > len(newest) else None
    telling = [event for event in sent if event.type == "view"] or sent
    last = latest(telling)
    shown = last if last and _has_placeholder(last) else latest(sent)
    return not all(map(_has_placeholder, telling)), shown


def _has_placeholder(event: "Event") -> bool:
    return any(_PLACEHOLDER.search(one) for i in event.items for one in (i.itemid, i.shopid))
