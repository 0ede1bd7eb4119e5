"""The admin routes for a store's generations: listing them, rolling back, and ids to try."""

from collections.abc import Callable
from functools import partial
from itertools import islice

from msgspec import Struct

from hbase_schema.contacts import CONTACTS
from hbase_schema.rows import CLICKS, ITEMS, USERS, ids_in
from serving.arguments import invalid, json_body, text_argument
from serving.blocking import blocking_route
from serving.errors import Code, ServiceError
from serving.http_messages import HttpRequest, Route
from stores.catalog import Catalog, Generation
from stores.deadline import within
from stores.errors import NotBuiltError, StoreError
from stores.store import Store

_DATASETS = (CLICKS, CONTACTS)
_PATIENCE_SECONDS = 10
_SAMPLES = 5


class Rollback(Struct, frozen=True, forbid_unknown_fields=True):
    to: str | None = None


def routes(store: Store) -> dict[str, Route]:
    handlers: dict[str, Callable[[Store, HttpRequest], object]] = {
        "/admin/v1/generations/{dataset}": _generations,
        "POST /admin/v1/rollback/{dataset}": _rollback,
        "/admin/v1/samples": _samples,
    }
    return {
        name: blocking_route(partial(_in_time, handler, store), StoreError)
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

    def rolled_back(catalog: Catalog) -> Catalog:
        try:
            return catalog.rolled_back(to)
        except StoreError as error:
            raise ServiceError(Code.NOT_FOUND, str(error)) from None

    _live(store, dataset)
    return {"live": store.update_catalog(dataset, rolled_back).live_id}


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
    if (dataset := text_argument(http.arguments, "dataset", 100)) not in _DATASETS:
        raise invalid(f"the data sets are {' and '.join(_DATASETS)}")
    return dataset
