"""The JavaScript client in a Node process, behind the Python client's interface.

One suite can so test both. Names become camel case, and seconds become milliseconds.
"""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tinyrec_client import TinyrecError

_FIRST_FIELD = {"page": "slots", "rank": "items"}


class Node:
    def __init__(self, process):
        self._process = process

    @classmethod
    @contextmanager
    def running(cls):
        command = ["node", Path(__file__).with_name("node_driver.mjs")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
            yield cls(process)
        assert process.returncode == 0

    def run(self, *command):
        print(json.dumps(command), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "failed" in reply:
            raise TinyrecError(*reply["failed"])
        if "refused" in reply:
            raise ValueError(reply["refused"])
        return reply["value"]

    def item_key(self, itemid, **shop):
        return self.run("itemKey", {"itemid": itemid, **shop})

    def connect(self, url, key, batching, **settings):
        settings = _settings(settings) | {"batching": _settings(batching)}
        return NodeClient(self, url, settings | ({} if key is None else {"serverKey": key}))


class NodeClient:
    def __init__(self, node, url, settings):
        self._node = node
        self._number = node.run("connect", url, settings)

    @property
    def lost(self):
        reports = self._node.run("lost", self._number)
        return [(event, TinyrecError(*error)) for events, error in reports for event in events]

    def __getattr__(self, name):
        def call(*parameters, timeout=None, **fields):
            fields = {field.rstrip("_"): value for field, value in fields.items()}
            if name in _FIRST_FIELD:
                parameters, fields = (), {_FIRST_FIELD[name]: parameters[0], **fields}
            parameters = [*parameters, fields] if fields else parameters
            options = None if timeout is None else {"timeout": 1000 * timeout}
            return self._node.run("call", self._number, _camel_case(name), parameters, options)

        return call


def _camel_case(name):
    return re.sub("_(.)", lambda start: start[1].upper(), name)


def _settings(settings):
    return {
        _camel_case(name): 1000 * value if name in ("timeout", "interval") else value
        for name, value in settings.items()
    }
