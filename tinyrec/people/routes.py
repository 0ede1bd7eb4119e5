"""The HTTP routes that show and erase what is held about a person."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tinyrec.readers.progress import Unwatched
from tinyrec.serving.access import SHOP_SERVER, Access
from tinyrec.serving.arguments import Text
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.database.urls import Url
from tinyrec.storage.stores.store import Store

if TYPE_CHECKING:
    from tinyrec.storage.database.connections import Database

_USERID = Text("userid", "A user, or a browser as `visitor:ID`.", is_required=True)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PeopleRoutes:
    """SQL is imported at its first use, since it is large."""

    _url: Url
    _store: Store
    _access: Access

    @route(
        "GET /api/v1/people/{userid}", SHOP_SERVER, _USERID, reply="tinyrec.people.traces:Traces"
    )
    def show_person(self, http: HttpRequest) -> object:
        """All that is held about a person. It reads through the raw events."""
        from tinyrec.people.traces import traces_of

        with self._opened() as database:
            return traces_of(database, self._store, _USERID.of(http.arguments), Unwatched())

    @route(
        "DELETE /api/v1/people/{userid}",
        SHOP_SERVER,
        _USERID,
        reply="tinyrec.people.erasure:Forgotten",
    )
    def forget_person(self, http: HttpRequest) -> object:
        """Erase a person, and keep them out of later builds. After a 503, send it again."""
        from tinyrec.people.erasure import forget

        self._access.check_origin(http.headers)
        with self._opened() as database:
            return forget(database, self._store, _USERID.of(http.arguments), Unwatched())

    @contextmanager
    def _opened(self) -> Iterator["Database"]:
        from tinyrec.storage.database.connections import Database

        with closing(Database(self._url, _TIMEOUT_SECONDS, is_frugal=True)) as database:
            yield database
