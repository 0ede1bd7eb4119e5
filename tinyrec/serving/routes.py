"""A route: a method of a class, with all that the server, OpenAPI and the manual know of it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from msgspec import Meta

from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Parameter
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, as_response
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.stores.errors import StoreError

Handler = Callable[[HttpRequest], Awaitable[object]]
"""It gives a `Response`, or something to send as JSON. It may raise ServiceError."""

Content = object
"""The type of a JSON body, or a mapping of media types to types.

A type that is slow to import may be named instead, as `package.module:Name`.
"""

_Result = TypeVar("_Result")

# Apart from the threads with which a server follows its stores.
_ADMIN_THREADS = ThreadPoolExecutor(4, "admin")


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    """It may have one `{name}`, which takes any text and gives a parameter."""
    role: Role
    """The least that a caller must be."""
    function: Callable[[Any, HttpRequest], Any]
    """Its name is the operation's id, and its docstring is the summary."""
    parameters: tuple[Parameter, ...]
    body: Content | None
    needs_body: bool
    reply: Content
    status: HTTPStatus
    collects_events: bool
    """Such a route has its own room."""
    takes_large_bodies: bool
    """From the shop's server."""
    takes_long_lists: bool
    """From any caller. Such a body may have a thousand ids."""

    @property
    def summary(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def is_in_path(self, parameter: Parameter) -> bool:
        return f"{{{parameter.name}}}" in self.path

    def bound_to(self, owner: object) -> Handler:
        """A function that is no coroutine may block, so it runs in a thread."""
        function = partial(self.function, owner)
        if inspect.iscoroutinefunction(self.function):
            return function
        return lambda http: off_loop(lambda: as_response(function(http)))


def route(
    name: str,
    role: Role,
    *parameters: Parameter,
    body: Content | None = None,
    needs_body: bool = True,
    reply: Content | None = None,
    status: HTTPStatus = HTTPStatus.OK,
    collects_events: bool = False,
    takes_large_bodies: bool = False,
    takes_long_lists: bool = False,
) -> Callable[[Callable[[Any, HttpRequest], Any]], Route]:
    """Make a method into the route `METHOD /path`. `reply` is by default its return type."""
    method, path = name.split()

    def declare(function: Callable[[Any, HttpRequest], Any]) -> Route:
        sent = reply or function.__annotations__["return"]
        return Route(
            method,
            path,
            role,
            function,
            parameters,
            body,
            needs_body,
            sent,
            status,
            collects_events,
            takes_large_bodies or collects_events,
            takes_long_lists,
        )

    return declare


def routes_of(*classes: type) -> Iterator[Route]:
    return (one for owner in classes for one in vars(owner).values() if isinstance(one, Route))


def text_of(*media_types: str) -> Mapping[str, type]:
    """The content of a body that is not JSON."""
    return dict.fromkeys(media_types, str)


def defined_as(name: str) -> Meta:
    """Annotates a field whose values only the whole server knows, such as strategies' names."""
    return Meta(extra_json_schema={"$ref": f"#/components/schemas/{name}"})


async def off_loop(
    work: Callable[[], _Result], threads: ThreadPoolExecutor = _ADMIN_THREADS
) -> _Result:
    """A failure of storage is answered as `unavailable`, with its message as the cause."""
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, work)
    except (DatabaseError, StoreError, OSError) as error:
        raise ServiceError(Code.UNAVAILABLE, "storage failed", cause=str(error)) from None
