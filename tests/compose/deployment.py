"""A Compose project of its own, with whichever `docker` is on PATH."""

import json
import secrets
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.processes import ENVIRONMENT, Client, free_port, metric

_FOLDER = Path(__file__).parents[2] / "compose"


class Deployment(Client):
    def __init__(self, logs, file="compose.yaml"):
        port = free_port()
        super().__init__(f"127.0.0.1:{port}")
        self.logs = logs
        self.settings = {"MIXER_PORT": str(port), "LOGS": str(logs)}
        self._compose = ["compose", "--file", _FOLDER / file, "--env-file", "/dev/null"]
        self._compose += ["--project-name", f"tinyrec-test-{secrets.token_hex(4)}"]

    def docker(self, *arguments, given="", stdin=None, status=0):
        done = subprocess.run(
            ["docker", *arguments],
            env=ENVIRONMENT | self.settings,
            input=given,
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def compose(self, *arguments, **details):
        return self.docker(*self._compose, *arguments, **details)

    def containers(self, *services):
        return self.compose("ps", "--all", "--quiet", *services).split()

    def inspect(self, container):
        return json.loads(self.docker("inspect", container))[0]

    def tinyrec(self, *arguments):
        return json.loads(self.compose("exec", "-T", "mixer", "tinyrec", *arguments, "--json"))

    def secret(self, name):
        return self.compose("exec", "-T", "mixer", "cat", f"tinyrec-data/{name}").strip()

    def back_up(self, file):
        self.compose("exec", "-T", "mixer", "tinyrec", "backup", "tinyrec-data/backup")
        self.compose("cp", "mixer:/home/tinyrec/tinyrec-data/backup", file)
        self.compose("exec", "-T", "mixer", "rm", "tinyrec-data/backup")

    def published(self):
        """Each address that a container is published at. None of them may run as root."""
        addresses = []
        for details in map(self.inspect, self.containers()):
            assert details["Config"]["User"] == "10001"
            for bindings in (details["HostConfig"]["PortBindings"] or {}).values():
                addresses += [f"{bound['HostIp']}:{bound['HostPort']}" for bound in bindings]
        return addresses

    def curl(self, container, *arguments):
        command = ["curl", "-s", "--noproxy", "*", *arguments]
        return self.docker("exec", container, "sh", "-c", '"$@" || true', "-", *command)

    def queries_of(self, container):
        text = self.curl(container, "http://127.0.0.1:8080/metrics")
        return metric(text, "tinyrec_grpc_queries_total") if text else 0

    def has_given_lists(self, mixer):
        return 'route="/api/v1/recommend"' in self.curl(mixer, "http://127.0.0.1:8080/metrics")

    def is_ready(self, service, since):
        """By the part's own word, and not by anything that tinyrec does with it."""
        if service == "hbase":
            log = self.compose("logs", "--since", str(since), "hbase")
            return "Master has completed initialization" in log
        listens = "if true 3<>/dev/tcp/127.0.0.1/9090; then echo yes; fi"
        return self.compose("exec", "-T", service, "bash", "-c", listens)


@contextmanager
def removed_afterwards(file):
    """It is not yet up, and has an empty folder that containers can read."""
    with tempfile.TemporaryDirectory() as folder:
        (logs := Path(folder)).chmod(0o755)
        deployment = Deployment(logs, file)
        try:
            yield deployment
        finally:
            deployment.compose("down", "--volumes", "--timeout", "0")
