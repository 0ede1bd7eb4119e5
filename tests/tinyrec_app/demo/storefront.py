"""A shop's own web server, on another origin than tinyrec's."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def hosted(answer):
    """`answer(path, headers, body)` gives a status, a type and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self.path, self.headers, body):
                status, content_type, content = reply
                with suppress(ConnectionError):  # the browser has left the page
                    self.send_response(status)
                    self.send_header("Content-Type", content_type)
                    self.end_headers()
                    self.wfile.write(content)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


class Storefront:
    """It serves the demo shop's pages with tinyrec's own address in their script tags.

    Like a real shop's server, it passes on orders with the server key. It passes on nothing else of
    the API, so lists and the tracker's events must cross origins.
    """

    tinyrec = origin = None

    def __init__(self):
        self.orders = []
        self.take_order = self.pass_on

    def pass_on(self, body):
        response, reply = self.tinyrec.shop.request("/api/v1/events", "POST", body=body)
        return response.status, "application/json", reply

    def answer(self, path, _, body):
        if path == "/api/v1/events":
            self.orders.append(body)
            return self.take_order(body)
        if not path.startswith("/shop"):
            return 404, "text/plain", b""
        response, content = self.tinyrec.stranger.request(path)
        scripts = rb'src="http://%b/\1"' % self.tinyrec.address.encode()
        content = re.sub(rb'src="[./]*((?:tracker|slot)\.js)"', scripts, content)
        return response.status, response.getheader("Content-Type"), content
