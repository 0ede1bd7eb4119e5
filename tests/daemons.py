"""Real MariaDB, Redis and Kafka servers, each with a port and a folder of its own."""

import getpass
import os
import secrets
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import pymysql
import redis

from analytics.log.addresses import KafkaAddress
from analytics.log.kafka import count_brokers
from database.errors import UnreachableError
from readers.progress import Unwatched
from tests.clusters import QUICK_JVM
from tests.processes import eventually, free_port
from tinyrec.cluster.artifacts import fetch_jars

PASSWORD = "s3cr@t/pä#ss"
_ENVIRONMENT = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}


class _Daemon:
    def __init__(self, home):
        self.home = home
        self.port = free_port()

    def start(self):
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command(), cwd=self.home, env=_ENVIRONMENT, stdout=log, stderr=log
            )

        def answers():
            assert self.process.poll() is None, (self.home / "log").read_text()
            try:
                return self._ping()
            except (pymysql.OperationalError, redis.ConnectionError, UnreachableError):
                return False

        eventually(answers, 120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def away(self):
        self.kill()
        try:
            yield
        finally:
            self.start()


class MariaDb(_Daemon):
    def __init__(self, home):
        super().__init__(home)
        self._options = ["--no-defaults", f"--datadir={home}/data", "--innodb-log-file-size=16M"]
        self._options.append(f"--user={getpass.getuser()}")
        install = ["mariadb-install-db", *self._options, "--skip-test-db"]
        install.append("--auth-root-authentication-method=normal")
        subprocess.run(install, env=_ENVIRONMENT, check=True, capture_output=True)

    def new_database(self):
        """With the server's own defaults: Latin-1, blind to case, accents and trailing spaces."""
        name = f"test_{secrets.token_hex(4)}"
        self._execute(f"CREATE DATABASE {name}")
        self._execute(f"GRANT ALL ON {name}.* TO shop@localhost IDENTIFIED BY '{PASSWORD}'")
        return f"mysql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def client(self, program, *arguments, given=None):
        command = [program, "--no-defaults", "--user=root", f"--socket={self.home}/socket"]
        return subprocess.check_output([*command, *arguments], input=given)

    def _command(self):
        where = [f"--socket={self.home}/socket", f"--port={self.port}", "--bind-address=127.0.0.1"]
        # A killed server loses nothing this way, and only a power cut would.
        quick = "--innodb-flush-log-at-trx-commit=2"
        return ["mariadbd", *self._options, *where, quick, "--default-time-zone=+05:30"]

    def _ping(self):
        self._execute("SELECT 1")
        return True

    def _execute(self, statement):
        with closing(pymysql.connect(host="127.0.0.1", port=self.port, user="root")) as root:
            root.query(statement)


class Redis(_Daemon):
    def __init__(self, home):
        super().__init__(home)
        self.url = f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"

    def call(self, *command):
        with redis.Redis.from_url(self.url, decode_responses=True, protocol=2) as client:
            return client.execute_command(*command)

    def _command(self):
        where = ["--port", str(self.port), "--bind", "127.0.0.1"]
        return ["redis-server", *where, "--save", "", "--requirepass", PASSWORD]

    def _ping(self):
        return self.call("PING")


class Kafka(_Daemon):
    def __init__(self, home):
        super().__init__(home)
        self._jars, self._controller_port = fetch_jars("kafka", Unwatched()), free_port()

    def new_topic(self):
        """As `--kafka` takes it."""
        return f"127.0.0.1:{self.port}/test-{secrets.token_hex(4)}"

    def _command(self):
        script = Path(__file__).parents[1] / "compose/kafka"
        where = [self._jars, self.home, "127.0.0.1", str(self.port), str(self._controller_port)]
        return ["env", f"JAVA_TOOL_OPTIONS={QUICK_JVM}", script, *where]

    def _ping(self):
        return count_brokers(KafkaAddress.parse(self.new_topic()))


@contextmanager
def running(kind):
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="tinyrec-test-") as home:
        daemon = kind(Path(home))
        try:
            daemon.start()
            yield daemon
        finally:
            daemon.kill()
