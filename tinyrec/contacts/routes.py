"""The HTTP routes of contact recommendations."""

from tinyrec.contacts.ranks import LINES, OBJECTS, ContactRanks, Contacts
from tinyrec.contacts.scores import PARAMETERS, Query
from tinyrec.serving.access import SHOP_SERVER
from tinyrec.serving.errors import ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response
from tinyrec.serving.routes import route, text_of

_PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


class ContactRoutes:
    def __init__(self, ranks: ContactRanks, q2_header: str) -> None:
        self._ranks = ranks
        self._header = f"{q2_header}\n".encode()
        self._invalid = Response(self._header + b"INVALID", headers=_PLAIN_TEXT)

    @route("GET /q2", SHOP_SERVER, *PARAMETERS, reply=text_of("text/plain"))
    async def q2(self, http: HttpRequest) -> Response:
        """A user's contacts, best first, as plain text.

        The line of `--q2-header` comes first. Each contact then has a line with its id, screen
        name, description and latest tweet, with tabs between. A malformed request, or a user with
        no contacts, gets INVALID in place of those lines.
        """
        try:
            query = Query.parse(http.arguments)
        except ServiceError:
            return self._invalid
        if (lines := await self._ranks.rank(query, LINES)) is None:
            return self._invalid
        return Response(self._header + lines, headers=_PLAIN_TEXT)

    @route("GET /api/v1/contacts", SHOP_SERVER, *PARAMETERS, reply=Contacts)
    async def contacts(self, http: HttpRequest) -> Response:
        """A user's contacts, best first, with each part of the score."""
        objects = await self._ranks.rank(Query.parse(http.arguments).with_bare_hashtag(), OBJECTS)
        return Response(b'{"contacts":[%b]}' % (objects or b""))
