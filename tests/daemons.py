"""Real MariaDB, MySQL, PostgreSQL, Redis and Kafka servers, each with its own port and folder."""

import getpass
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from urllib.parse import quote

import psutil
import psycopg
import pymysql
import redis

from tests.clusters import QUICK_JVM
from tests.processes import eventually, free_port, frozen
from tinyrec.events.log.addresses import KafkaAddress
from tinyrec.events.log.kafka import count_brokers
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.database.errors import UnreachableError
from tinyrec_app.cluster.artifacts import fetch_jars

PASSWORD = "s3cr@t/pä#ss"
_AS_SHOP = ("--user=shop", f"--password={PASSWORD}")
_ENVIRONMENT = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
_MYSQL = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tinyrec/mysql/bin"


class _Daemon:
    AS_USER = MappingProxyType({})

    def __init__(self, home):
        self.home = home
        self.port = free_port()

    def start(self):
        with (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command(),
                cwd=self.home,
                env=_ENVIRONMENT,
                stdout=log,
                stderr=log,
                **self.AS_USER,
            )

        def answers():
            assert self.process.poll() is None, (self.home / "log").read_text()
            try:
                return self._ping()
            except (
                pymysql.OperationalError,
                psycopg.OperationalError,
                redis.ConnectionError,
                UnreachableError,
            ):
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


class _SqlServer(_Daemon):
    """What MariaDB and Oracle's MySQL share. `options` are added at each start."""

    def __init__(self, home):
        super().__init__(home)
        self.options = []
        self._storage = ["--no-defaults", f"--datadir={home}/data", f"--user={getpass.getuser()}"]
        # A server that starts deletes the temporary tables in its folder, even another server's.
        self._storage.append(f"--tmpdir={home}")
        subprocess.run(self._install_command(), env=_ENVIRONMENT, check=True, capture_output=True)

    def new_database(self):
        """With the server's own defaults, which are blind to case and accents."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(
            f"CREATE DATABASE {name}",
            f"CREATE USER IF NOT EXISTS shop@localhost IDENTIFIED BY '{PASSWORD}'",
            f"GRANT ALL ON {name}.* TO shop@localhost",
        )
        return f"mysql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def execute(self, *statements):
        """Run them as root, and return the rows of the last."""
        root = pymysql.connect(host="127.0.0.1", port=self.port, user="root", ssl_disabled=True)
        with root, root.cursor() as cursor:
            root.autocommit(True)
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    @contextmanager
    def setting(self, name, value):
        """Change a global variable for the block."""
        [(before,)] = self.execute(f"SELECT @@GLOBAL.{name}")
        self.execute(f"SET GLOBAL {name} = {value}")
        try:
            yield
        finally:
            self.execute(f"SET GLOBAL {name} = {before!r}")

    def read_only(self):
        return self.setting("read_only", "ON")

    def frozen(self):
        return frozen(self.process)

    def disconnect_clients(self):
        listed = "SELECT id FROM information_schema.processlist WHERE user = 'shop'"
        for (number,) in self.execute(listed):
            with suppress(pymysql.OperationalError):  # it has just left
                self.execute(f"KILL {number}")

    def client(self, program, *arguments, given=None):
        command = [program, "--no-defaults", "--user=root", f"--socket={self.home}/socket"]
        return subprocess.check_output([*command, *arguments], input=given)

    def dump(self, url):
        """As the manual says to, with no rights beyond the one database."""
        options = ["--single-transaction", "--hex-blob", *self._DUMP_OPTIONS]
        return self.client(self._DUMP, *_AS_SHOP, *options, url.rpartition("/")[2])

    def restore(self, url, dump):
        self.client(self._CLIENT, *_AS_SHOP, url.rpartition("/")[2], given=dump)

    def _command(self):
        where = [f"--socket={self.home}/socket", f"--port={self.port}", "--bind-address=127.0.0.1"]
        # A killed server loses nothing this way, and only a power cut would.
        quick = "--innodb-flush-log-at-trx-commit=2"
        usual = [*self._storage, *self._OWN_OPTIONS, *where, quick, "--default-time-zone=+05:30"]
        return [self._SERVER, *usual, *self.options]

    def _ping(self):
        self.execute("SELECT 1")
        return True


class MariaDb(_SqlServer):
    _SERVER, _CLIENT, _DUMP = "mariadbd", "mariadb", "mariadb-dump"
    _OWN_OPTIONS = ("--innodb-log-file-size=16M",)
    _DUMP_OPTIONS = ()

    def _install_command(self):
        options = [*self._storage, *self._OWN_OPTIONS, "--skip-test-db"]
        return ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"]


class MySql(_SqlServer):
    """Oracle's, as scripts/setup-servers installs it. Its binary log is on, as by default."""

    _SERVER, _CLIENT, _DUMP = (_MYSQL / name for name in ("mysqld", "mysql", "mysqldump"))
    _OWN_OPTIONS = ("--innodb-redo-log-capacity=32M", "--mysqlx=OFF", "--sync-binlog=0")
    _DUMP_OPTIONS = ("--set-gtid-purged=OFF", "--no-tablespaces")

    def _install_command(self):
        assert self._SERVER.exists(), f"{self._SERVER} is missing: run scripts/setup-servers"
        return [self._SERVER, *self._storage, *self._OWN_OPTIONS, "--initialize-insecure"]


class PostgreSql(_Daemon):
    """Debian's, whose defaults here are unkind: a zone, day-first dates and English order.

    `options` are added at each start. With a `primary`, it is a standby of that server.
    """

    # It refuses to run as root.
    AS_USER = MappingProxyType(
        {} if os.geteuid() else {"user": "postgres", "group": "postgres", "extra_groups": []}
    )
    _RULES = "local all root trust\nlocal all all peer\nlocal replication root trust\n"
    _SETTINGS = (
        "listen_addresses=127.0.0.1",
        "fsync=off",  # a killed server loses nothing this way, and only a power cut would
        "shared_memory_type=mmap",
        "dynamic_shared_memory_type=mmap",
        "TimeZone=Asia/Kolkata",
        "DateStyle=SQL,DMY",
        "default_transaction_isolation=repeatable read",
    )

    def __init__(self, home, primary=None):
        super().__init__(home)
        self.options = []
        self.own(home)
        if primary:
            self._run("pg_basebackup", *primary._as_root(), "-D", "data", "-R", "-N", "-c", "fast")
            return
        english = ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en"]
        self._run("initdb", "-D", "data", "-U", "root", "-N", "--data-checksums", *english)
        self.let_in("host all all 127.0.0.1/32 scram-sha-256")

    def own(self, path):
        """Give the file to the user that the server runs as."""
        if self.AS_USER:
            shutil.chown(path, "postgres", "postgres")

    def let_in(self, rule):
        """Whom it takes over TCP, as a line of pg_hba.conf. It is read at a start or a reload."""
        (self.home / "data/pg_hba.conf").write_text(f"{self._RULES}{rule}\n")

    def new_database(self):
        """It belongs to the user `shop`, who has no other rights."""
        name = f"test_{secrets.token_hex(4)}"
        if not self.execute("SELECT 1 FROM pg_roles WHERE rolname = 'shop'"):
            self.execute(f"CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'")
        self.execute(f"CREATE DATABASE {name} OWNER shop")
        return f"postgresql://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def execute(self, *statements, database="postgres"):
        """Run them as the superuser, and return the rows of the last."""
        where = {"host": str(self.home), "port": self.port, "dbname": database}
        with psycopg.connect(**where, user="root", autocommit=True) as root:
            for statement in statements:
                cursor = root.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def setting(self, name, value):
        """Change a setting of the user `shop` for the block. Its connections are cut."""
        self.execute(f"ALTER ROLE shop SET {name} = {value}")
        self.disconnect_clients()
        try:
            yield
        finally:
            self.execute(f"ALTER ROLE shop RESET {name}")

    def read_only(self):
        return self.setting("default_transaction_read_only", "on")

    def disconnect_clients(self):
        ours = "pg_stat_activity WHERE usename = 'shop'"
        self.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM {ours}")

    def promote(self):
        assert self.execute("SELECT pg_promote()") == [(True,)]

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        stopped = self._stop_every_process()
        try:
            yield
        finally:
            for process in stopped:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def dump(self, url):
        """As the manual says to, with no rights beyond the one database."""
        return self._run("pg_dump", "--no-owner", "--schema=tinyrec", url)

    def restore(self, url, dump):
        self._run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url, given=dump)

    def kill(self):
        """Every process at once, as a crash of its host would."""
        if self.process.poll() is None:
            _, *children = self._stop_every_process()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            # The first process then only clears the shared memory away.
            self.process.send_signal(signal.SIGQUIT)
            self.process.send_signal(signal.SIGCONT)
            self.process.wait()

    def _stop_every_process(self):
        (first := psutil.Process(self.process.pid)).suspend()
        for child in (children := first.children()):
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        return [first, *children]

    def _as_root(self):
        return ["-h", str(self.home), "-p", str(self.port), "-U", "root"]

    def _run(self, program, *arguments, given=None):
        command = [_postgresql_program(program), *arguments]
        done = subprocess.run(
            command, cwd=self.home, input=given, capture_output=True, **self.AS_USER
        )
        assert not done.returncode, done.stderr.decode()
        return done.stdout

    def _command(self):
        settings = [f"--{setting}" for setting in (*self._SETTINGS, *self.options)]
        where = ["-D", "data", "-k", self.home, "-p", str(self.port)]
        return [_postgresql_program("postgres"), *where, *settings]

    def _ping(self):
        return self.execute("SELECT 1")


class PgBouncer(_Daemon):
    """A pooler in front of PostgreSQL, which may give each transaction another connection."""

    AS_USER = PostgreSql.AS_USER

    def __init__(self, home, postgresql, url):
        super().__init__(home)
        self.url = url.replace(f":{postgresql.port}/", f":{self.port}/")
        postgresql.own(home)
        (home / "users").write_text(f'"shop" "{PASSWORD}"\n')
        (home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )

    def _command(self):
        return ["pgbouncer", "pgbouncer.ini"]

    def _ping(self):
        with psycopg.connect(self.url) as connection:
            return connection.execute("SELECT 1").fetchall()


def _postgresql_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    assert found, f"PostgreSQL's {name} is missing: run scripts/setup-servers"
    return found[-1]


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
