"""The real command, in real processes."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.forked import ForkedCommand, run_forked

_COMMAND_SECONDS = 600
TINYREC = (sys.executable, "-m", "tinyrec_app")
SERVE_ANEW = (*TINYREC, "serve")
"""As the `command` of `serving`, it starts each process as a new Python, as for a user."""
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TINYREC_")}


def _can_fork(env):
    """Other settings may be such as a process reads only as it starts."""
    return all(name.startswith("TINYREC_") for name in env or ())


def run(folder, *arguments, status=0, env=None, command=TINYREC):
    """It is forked, unless it has settings that a process reads only as it starts."""
    arguments, environment = list(map(str, arguments)), ENVIRONMENT | (env or {})
    if command is TINYREC and _can_fork(env):
        done = run_forked(folder, arguments, environment, _COMMAND_SECONDS)
    else:
        done = subprocess.run(
            [*command, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=_COMMAND_SECONDS,
        )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


@contextmanager
def frozen(process):
    """It runs on for a moment after the signal is sent."""
    (process := psutil.Process(process.pid)).suspend()
    try:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Client:
    """It shows `key` on every call, and `admin_token` on the admin routes, unless told another."""

    key = admin_token = None

    def __init__(self, address, key=None):
        self.address, self.key = address, key

    def request(self, target, method="GET", headers=None, body=None):
        secret = self.admin_token if target.startswith("/admin/") else self.key
        if secret and not {"Authorization", "X-API-Key"} & set(headers or ()):
            headers = {"Authorization": f"Bearer {secret}", **(headers or {})}
        with closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return response, response.read()

    def get(self, target):
        response, body = self.request(target)
        return response.status, json.loads(body)

    def send(self, method, target, body=None, headers=None):
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        response, reply = self.request(target, method, headers, data)
        return response.status, json.loads(reply)

    def ask(self, **query):
        return self.get(f"/api/v1/recommend?{urlencode(query, doseq=True)}")

    def recommend(self, **query):
        status, reply = self.ask(**query)
        assert status == 200, reply
        return reply

    def metric(self, name, **labels):
        return metric(self.request("/metrics")[1].decode(), name, **labels)


def metric(text, name, **labels):
    """The sum of the samples that have these labels. There must be one."""
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    values = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
    assert values, f"no {name} {labels} in {text}"
    return sum(values)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Server(Client):
    def __init__(self, process, output):
        self.process = process
        self._output = output

        def announced():
            assert process.poll() is None, self.output
            return re.search(r"Serving .* at (?:http://)?(\S+)\. Ctrl-C", self.output)

        super().__init__(eventually(announced, 60)[1])
        self.admin_token = self._secret_after("The admin token is in")
        self.server_key = self._secret_after("the server key, which is in")

    def _secret_after(self, words):
        found = re.search(rf"{words} ([^\n\"]+)", self.output)
        # By way of its own root, since it may have mounts of its own.
        return found and Path(f"/proc/{self.process.pid}/root{found[1]}").read_text().strip()

    @property
    def stranger(self):
        return Client(self.address)

    @property
    def shop(self):
        """The shop's own server, with the key that this one made."""
        return Client(self.address, self.server_key)

    @property
    def sign_in_link(self):
        return re.search(r"http://\S+\?code=\w+", self.output)[0]

    @property
    def output(self):
        return self._output.read_text()

    def children(self, name=None):
        found = []
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                if name is None or name in (*child.cmdline()[-1:], child.name()):
                    found.append(child)
        return found


@contextmanager
def serving(folder, *arguments, command=None, env=None):
    """`tinyrec serve`. It is forked as in `run`, unless it is given a command."""
    arguments, environment = ["--port=0", *map(str, arguments)], ENVIRONMENT | (env or {})
    with tempfile.NamedTemporaryFile() as output:
        if command is None and _can_fork(env):
            process = ForkedCommand(folder, ["serve", *arguments], environment, [output.name] * 2)
        else:
            command = [*(command or SERVE_ANEW), *arguments]
            process = psutil.Popen(
                command, cwd=folder, env=environment, stdout=output, stderr=output
            )
        try:
            server = Server(process, Path(output.name))
            yield server
        finally:
            if process.poll() is None:
                process.terminate()
            process.wait(30)
        assert "Traceback" not in server.output, server.output
