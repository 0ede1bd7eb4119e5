"""One Tornado `RequestHandler` on uvloop, which answers every GET with the file named."""

import asyncio
import sys
from pathlib import Path

import uvloop
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler


class FixedBody(RequestHandler):
    def get(self) -> None:
        self.finish(self.settings["body"])

    def compute_etag(self) -> None:
        """Hashing the body would slow the peer down for nothing."""


async def main() -> None:
    body = Path(sys.argv[1]).read_bytes()
    application = Application([(".*", FixedBody)], body=body, log_function=lambda _: None)
    [listener] = bind_sockets(0, "127.0.0.1")
    HTTPServer(application).add_socket(listener)
    print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}.", file=sys.stderr, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main())
