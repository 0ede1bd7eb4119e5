"""The `mixer` service: a mixer, and a port that is open while the proxy should send it requests.

The port opens once the mixer has been ready, so that a new one gets nothing while it still reads
the sales. It closes before the mixer stops, since the proxy cannot send a write a second time.
"""

import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

_IN_SERVICE_PORT = 8081
_LOOK_SECONDS = 0.5
_NOTICE_SECONDS = 2
"""Longer than the checks of haproxy.cfg take to notice a change."""


def _is_ready() -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", 8080, 3)) as line:
        line.request("GET", "/readyz")
        return line.getresponse().status == HTTPStatus.OK
    return False


def _stay_in_service(mixer: "subprocess.Popen[bytes]") -> None:
    while mixer.poll() is None and not _is_ready():
        time.sleep(_LOOK_SECONDS)
    with socket.create_server(("", _IN_SERVICE_PORT)) as listener:
        listener.settimeout(_LOOK_SECONDS)
        while mixer.poll() is None:
            with suppress(OSError):
                listener.accept()[0].close()


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # The proxy takes a new address for up until its first check, so nothing may listen before.
        time.sleep(_NOTICE_SECONDS)
    except KeyboardInterrupt:
        return 0
    mixer = subprocess.Popen(["tinyrec", "serve", "mixer"])
    try:
        _stay_in_service(mixer)
    except KeyboardInterrupt:
        time.sleep(_NOTICE_SECONDS)
        mixer.terminate()
    return mixer.wait()


if __name__ == "__main__":
    sys.exit(main())
