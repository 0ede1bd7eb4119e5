"""The HTTP routes of contact recommendations."""

from tinyrec.contacts.ranks import LINES, OBJECTS, ContactRanks
from tinyrec.contacts.scores import Query
from tinyrec.serving.errors import ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route

Q2 = "/q2"
_PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


def routes(ranks: ContactRanks, q2_header: str) -> dict[str, Route]:
    header = f"{q2_header}\n".encode()
    invalid = Response(header + b"INVALID", headers=_PLAIN_TEXT)

    async def q2(http: HttpRequest) -> Response:
        try:
            query = Query.parse(http.arguments)
        except ServiceError:
            return invalid
        lines = await ranks.rank(query, LINES)
        return invalid if lines is None else Response(header + lines, headers=_PLAIN_TEXT)

    async def contacts(http: HttpRequest) -> Response:
        objects = await ranks.rank(Query.parse(http.arguments), OBJECTS)
        return Response(b'{"contacts":[%b]}' % (objects or b""))

    return {Q2: q2, "/api/v1/contacts": contacts}
