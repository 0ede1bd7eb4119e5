"""Threads for the admin routes, apart from those with which a server follows its stores."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest, Response, Route, json_reply

_Result = TypeVar("_Result")

_THREADS = ThreadPoolExecutor(4, "admin")


async def off_loop(
    work: Callable[[], _Result], *outages: type[Exception], threads: ThreadPoolExecutor = _THREADS
) -> _Result:
    """An error of one of those kinds is answered as `unavailable`, with its message."""
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, work)
    except outages as error:
        raise ServiceError(Code.UNAVAILABLE, str(error)) from None


def blocking_route(answer: Callable[[HttpRequest], object], *outages: type[Exception]) -> Route:
    """A route that sends, as JSON, what `answer` gives off the loop."""

    async def route(http: HttpRequest) -> Response:
        return await off_loop(lambda: json_reply(answer(http)), *outages)

    return route
