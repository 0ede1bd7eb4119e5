"""The admin routes for a store's generations: listing them, rolling back, and ids to try."""

from dataclasses import dataclass
from itertools import islice

from msgspec import Struct

from hbase_schema import contacts
from hbase_schema.rows import CLICKS, FORMAT, ITEMS, USERS, ids_in
from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Choice, json_body
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.stores.errors import NotBuiltError, StoreError
from tinyrec.storage.stores.generations import Generation, Refresh
from tinyrec.storage.stores.lifecycle import make_live_again
from tinyrec.storage.stores.live_generation import Snapshot
from tinyrec.storage.stores.store import Store, within

_NEWEST_FORMATS = {CLICKS: FORMAT, contacts.CONTACTS: contacts.FORMAT}
_TIMEOUT_SECONDS = 10
_SAMPLES = 5
_DATASET = Choice("dataset", "Whose generations.", tuple(_NEWEST_FORMATS))


class Rollback(Struct, frozen=True, forbid_unknown_fields=True):
    to: str | None = None


class ListedGeneration(Generation, frozen=True, kw_only=True):
    live: bool


class GenerationList(Struct, frozen=True):
    live: str | None
    generations: list[ListedGeneration]
    refresh: Refresh | None


class RolledBack(Struct, frozen=True):
    live: str


class SampleItem(Struct, frozen=True):
    shopid: str
    itemid: str


class Samples(Struct, frozen=True):
    items: list[SampleItem]
    users: list[str]


@dataclass(frozen=True)
class GenerationRoutes:
    _store: Store

    @route("GET /admin/v1/generations/{dataset}", Role.ADMIN, _DATASET, reply=GenerationList)
    def generations(self, http: HttpRequest) -> object:
        """The stored builds, newest first, with their summaries."""
        with within(_TIMEOUT_SECONDS):
            return self._store.catalog(_DATASET.of(http.arguments)).listed

    @route(
        "POST /admin/v1/rollback/{dataset}", Role.ADMIN, _DATASET, body=Rollback, needs_body=False
    )
    def rollback(self, http: HttpRequest) -> RolledBack:
        """Make the build before the live one live, or the one that is named."""
        dataset, to = _DATASET.of(http.arguments), json_body(http.body or b"{}", Rollback).to
        with within(_TIMEOUT_SECONDS):
            _live(self._store, dataset)
            catalog = self._store.catalog(dataset)
        try:
            target = catalog.rollback_target(to)
        except StoreError as error:
            raise ServiceError(Code.NOT_FOUND, str(error)) from None
        # This reads a whole generation, so it has no time limit.
        return RolledBack(make_live_again(self._store, target, _NEWEST_FORMATS[dataset]))

    @route("GET /admin/v1/samples", Role.ADMIN)
    def samples(self, _: HttpRequest) -> Samples:
        """A few ids of the live build."""
        with within(_TIMEOUT_SECONDS):
            reader = self._store.open(live := _live(self._store, CLICKS))
            snapshot = Snapshot(live, reader, self._store.catalog(CLICKS).forgotten_in(live))
            items, users = (list(islice(reader.keys(table), _SAMPLES)) for table in (ITEMS, USERS))
        userids = filter(snapshot.unless_forgotten, (ids_in(key)[0] for key in users))
        return Samples([SampleItem(*ids_in(key)) for key in items], list(userids))


def _live(store: Store, dataset: str) -> Generation:
    if (live := store.catalog(dataset).live) is None:
        raise ServiceError(Code.NOT_BUILT, str(NotBuiltError(dataset)))
    return live
