"""Ways to lose, fill and move a database."""

import secrets
import select
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pymysql

from tests.tinyrec.events.pipeline import event, lines_of
from tinyrec.storage.database.postgresql_url import PostgresqlUrl
from tinyrec.storage.database.urls import SqliteUrl, parse_url

TOKEN = {"TINYREC_ADMIN_TOKEN": "a-token-that-is-long-enough-0123"}
ADMIN = {"Authorization": f"Bearer {TOKEN['TINYREC_ADMIN_TOKEN']}"}


def new_view():
    return lines_of([event(secrets.token_hex(8), time=int(time.time()))])


def tables_in(text):
    """A SQLite file counts as one."""
    if isinstance(url := parse_url(text), SqliteUrl):
        return [url.path.name] if url.path.exists() else []
    if isinstance(url, PostgresqlUrl):
        with psycopg.connect(text) as connection:
            listed = connection.execute("SELECT tablename FROM pg_tables WHERE tableowner = 'shop'")
            return [name for (name,) in listed]
    return [name for (name,) in _as_root(url, "SHOW TABLES")]


def lose(text):
    if isinstance(url := parse_url(text), SqliteUrl):
        for file in list(url.path.parent.glob(f"{url.path.name}*")):
            file.unlink(missing_ok=True)
    elif isinstance(url, PostgresqlUrl):
        with psycopg.connect(text) as connection:
            connection.execute(f"DROP SCHEMA {url.schema} CASCADE")
    else:
        _as_root(url, f"DROP TABLE {', '.join(tables_in(text))}")


def _as_root(url, statement):
    root = pymysql.connect(
        host=url.host, port=url.port, user="root", database=url.database, ssl_disabled=True
    )
    with closing(root), root.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


class SmallDisk:
    """A tmpfs in a mount namespace of its own. Only a command after `enter` sees it."""

    def __init__(self, holder, folder):
        self.enter = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        self.enter += ["env", f"--chdir={folder.parent}"]
        self.from_outside = Path(f"/proc/{holder}/root{folder}")

    @contextmanager
    def full(self):
        filler = self.from_outside / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            for _ in range(4096):
                file.write(bytes(64 << 10))
        yield
        filler.unlink()


@contextmanager
def small_disk(folder, mebibytes, **as_user):
    folder.mkdir()
    inside = f'mount -t tmpfs -o size={mebibytes}m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", inside, folder]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder.parent, **as_user
    ) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(holder.pid, folder)


class FloatingAddress(socketserver.ThreadingTCPServer):
    """A port that leads to `primary`. As with a name in DNS, open connections do not move."""

    daemon_threads = True

    def __init__(self, primary):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.primary, self.port = primary, self.server_address[1]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, client_address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.primary)) as server:
            other = {request: server, server: request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def server_close(self):
        self.shutdown()
        super().server_close()
