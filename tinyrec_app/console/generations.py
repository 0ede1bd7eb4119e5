"""The admin routes for a store's generations: listing them, rolling back, and ids to try."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from msgspec import Struct

from hbase_schema import contacts
from hbase_schema.rows import CLICKS, FORMAT, ITEMS, USERS, ids_in
from tinyrec.serving.admin_threads import blocking_route
from tinyrec.serving.arguments import invalid, json_body, text_argument
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Route
from tinyrec.storage.stores.errors import NotBuiltError, StoreError
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.lifecycle import make_live_again
from tinyrec.storage.stores.store import Store, within

_NEWEST_FORMATS = {CLICKS: FORMAT, contacts.CONTACTS: contacts.FORMAT}
_PATIENCE_SECONDS = 10
_SAMPLES = 5


class Rollback(Struct, frozen=True, forbid_unknown_fields=True):
    to: str | None = None


def routes(store: Store) -> dict[str, Route]:
    handlers: dict[str, Callable[[Store, HttpRequest], object]] = {
        "/admin/v1/generations/{dataset}": partial(_in_time, _generations),
        # It reads a whole generation, which takes as long as that is large.
        "POST /admin/v1/rollback/{dataset}": _rollback,
        "/admin/v1/samples": partial(_in_time, _samples),
    }
    return {
        name: blocking_route(partial(handler, store), StoreError)
        for name, handler in handlers.items()
    }


def _in_time(
    handler: Callable[[Store, HttpRequest], object], store: Store, http: HttpRequest
) -> object:
    with within(_PATIENCE_SECONDS):
        return handler(store, http)


def _generations(store: Store, http: HttpRequest) -> object:
    return store.catalog(_dataset(http)).listed


def _rollback(store: Store, http: HttpRequest) -> object:
    dataset, to = _dataset(http), json_body(http.body or b"{}", Rollback).to
    with within(_PATIENCE_SECONDS):
        _live(store, dataset)
        catalog = store.catalog(dataset)
    try:
        target = catalog.rollback_target(to)
    except StoreError as error:
        raise ServiceError(Code.NOT_FOUND, str(error)) from None
    return {"live": make_live_again(store, target, _NEWEST_FORMATS[dataset])}


def _samples(store: Store, _: HttpRequest) -> object:
    reader = store.open(_live(store, CLICKS))
    items, users = (
        [ids_in(key) for key in islice(reader.keys(table), _SAMPLES)] for table in (ITEMS, USERS)
    )
    return {
        "items": [{"shopid": shopid, "itemid": itemid} for shopid, itemid in items],
        "users": [userid for [userid] in users],
    }


def _live(store: Store, dataset: str) -> Generation:
    if (live := store.catalog(dataset).live) is None:
        raise ServiceError(Code.NOT_BUILT, str(NotBuiltError(dataset)))
    return live


def _dataset(http: HttpRequest) -> str:
    if (dataset := text_argument(http.arguments, "dataset", 100)) not in _NEWEST_FORMATS:
        raise invalid(f"the data sets are {' and '.join(_NEWEST_FORMATS)}")
    return dataset
