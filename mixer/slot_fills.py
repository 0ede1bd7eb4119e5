"""How often each slot is empty, short or filled."""

from collections.abc import Iterator
from contextlib import contextmanager

from mixer.reply import Reply
from mixer.request import Request
from tinyrec.storage.database.urls import Url


class SlotFills:
    def __init__(self, database: Url) -> None:
        self._database = database

    def count(self, request: Request, reply: Reply | None) -> None:
        """`reply` is None for a request that failed."""

    @contextmanager
    def kept(self) -> Iterator[None]:
        yield
