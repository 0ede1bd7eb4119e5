"""The client: the API's operations, with events and user tokens on top."""

import hmac
import re
import ssl
from collections.abc import Iterable, Sequence
from typing import Literal, cast

from tinyrec_client.events import (
    EVENTS_PATH,
    FLUSH_SECONDS,
    Batching,
    EventQueue,
    json_array,
    stamped,
)
from tinyrec_client.operations import Operations
from tinyrec_client.transport import Transport, id_text
from tinyrec_client.types import Accepted, Recommendation, Reply, SentEvent, SentItem, Tracking

_IMPRESSION_ITEMS = 50  # an experiment sets a larger impression aside


def item_key(itemid: str, *, shopid: str = "0") -> str:
    """An item as `SHOP:ITEM`, for `recent`, `cart`, `exclude` and `rank`.

    Data without shops has only the shop "0".
    """
    shop = re.sub(r"[:\\]", r"\\\g<0>", id_text(shopid, "shopid"))
    return f"{shop}:{id_text(itemid, 'itemid')}"


class Client(Operations):
    """A connection to tinyrec from a shop's server. Make one, and share it among all threads.

    A call that fails raises `TinyrecError`.

    Args:
        url: Where tinyrec is, such as "http://127.0.0.1:8080".
        key: The server key. A server on a laptop needs none.
        timeout: The most seconds that a call may take, with all its retries. By default, it is 3
            for `recommend`, `page` and `rank`, and 30 for the rest. Each call takes one too.
        retries: How often to try again after a temporary failure.
        batching: How `track` sends its events.
        ssl_context: For a private certificate authority, or a client certificate.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float | None = None,
        retries: int = 2,
        batching: Batching | None = None,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        if key is not None and not re.fullmatch(r"[ -+\--~]+", key := key.strip()):
            raise ValueError("key must be one key, in printable ASCII with no comma")
        self._key = key
        self._transport = Transport(url, key, timeout, retries, ssl_context)
        self._events = EventQueue(self._transport, batching or Batching())

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def user_token(self, userid: str) -> str:
        """The token with which a page may speak for this customer. It makes no request."""
        if self._key is None:
            raise ValueError("a user token is signed with the server key, and this client has none")
        return hmac.digest(self._key.encode(), id_text(userid, "userid").encode(), "sha256").hex()

    def send_events(self, events: Iterable[SentEvent], *, timeout: float | None = None) -> Accepted:
        """Send events now, and return once all are stored. If one is bad, none is stored."""
        body = json_array(map(stamped, events))
        reply: Accepted = self._transport.call("POST", EVENTS_PATH, body=body, timeout=timeout)
        return reply

    def track(self, event: SentEvent, *, tracking: Tracking | None = None) -> None:
        """Queue an event for the next batch. It never waits for the server.

        `tracking` is that of the reply whose list the event is about.
        """
        self._events.add(cast(SentEvent, {**event, **(tracking or {})}))

    def track_assignment(
        self, reply: Reply, *, visitorid: str | None = None, userid: str | None = None
    ) -> None:
        """Enter a person in the reply's experiment, if any. Call it even for an empty list."""
        if (tracking := reply.get("tracking")) and tracking["variant"]:
            self._track_list("assignment", reply, [], visitorid, userid)

    def track_impression(
        self, reply: Reply, *, visitorid: str | None = None, userid: str | None = None
    ) -> None:
        """Report that a person saw the reply's list, or its first 50 items."""
        if items := reply["items"][:_IMPRESSION_ITEMS]:
            self._track_list("impression", reply, items, visitorid, userid)

    def track_click(
        self,
        reply: Reply,
        item: Recommendation,
        *,
        visitorid: str | None = None,
        userid: str | None = None,
    ) -> None:
        """Report that a person clicked one of the reply's items."""
        self._track_list("click", reply, [item], visitorid, userid)

    def flush(self, timeout: float = FLUSH_SECONDS) -> None:
        """Send the events that were tracked so far, and wait until each is stored or lost.

        If the time runs out, it raises `TinyrecError`, and the events stay in the queue.
        """
        self._events.flush(timeout)

    def close(self, timeout: float = FLUSH_SECONDS) -> None:
        """Flush, give what is still unsent to `on_lost`, and close the connections."""
        self._events.close(timeout)
        self._transport.close()

    def _track_list(
        self,
        kind: Literal["assignment", "impression", "click"],
        reply: Reply,
        items: Sequence[Recommendation],
        visitorid: str | None,
        userid: str | None,
    ) -> None:
        ids = [SentItem(shopid=item["shopid"], itemid=item["itemid"]) for item in items]
        event = SentEvent(type=kind, visitorid=visitorid, userid=userid, items=ids)
        self.track(event, tracking=reply.get("tracking"))
