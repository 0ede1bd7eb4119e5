"""The admin routes that load uploaded files of products and orders, and take a load back.

Each request is whole in itself, so a preview and its load may reach different mixers. The work is
done by another process, in a folder that lasts as long as the request.
"""

import asyncio
import hmac
import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import cast, get_args

import msgspec
from msgspec import Struct

from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Choice, Number, Text, invalid
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import off_loop, route
from tinyrec.serving.status_routes import FOLDER_VARIABLE
from tinyrec.storage.database.urls import parse_url
from tinyrec_app.console.upload_messages import (
    PROGRESS_FILE,
    RETENTION,
    Job,
    Kind,
    Outcome,
    UndoneLoad,
    UndoTask,
    UploadForm,
    UploadProgress,
    UploadReport,
    UploadTask,
)
from tinyrec_app.servers.options import ServeOptions

MAX_AT_ONCE = 3
MAX_SECONDS = 15 * 60
FOLDER_PREFIX = "tinyrec-upload-"
_DATABASE_SECONDS = 20
_LAST_ID = 2**31 - 1

_KIND = Choice("kind", "What the files hold.", get_args(Kind))
_TICKET = Text("ticket", "Any text of your own, by which to ask how far the work has come.")
_ID = Number("id", "The load's number.", 1, 1, _LAST_ID, refuses_more=True)
_LIMIT = Number("limit", "The most loads to give.", 50, 1, 1000)
_FORM = {"multipart/form-data": UploadForm}

_log = logging.getLogger(__name__)


class ListedLoad(Struct, frozen=True):
    id: int
    time: datetime
    kind: str
    list: str
    slot: str
    files: Sequence[str]
    """The first 20."""
    summary: str
    state: str
    why_not_undone: str
    """Empty if it can be undone."""


class LoadList(Struct, frozen=True):
    loads: list[ListedLoad]
    has_more: bool


class UploadRoutes:
    def __init__(self, options: ServeOptions, on_change: Callable[[], None]) -> None:
        """`on_change` may block. It has the mixer read the catalog and the sales again."""
        self._options, self._on_change = options, on_change
        self._under_way = 0
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "upload")

    @route("POST /admin/v1/upload-previews/{kind}", Role.ADMIN, _KIND, _TICKET, body=_FORM)
    async def preview_upload(self, http: HttpRequest) -> UploadReport:
        """Say how files would be read, and what loading them would change. It stores nothing."""
        return await self._upload(http, is_preview=True)

    @route("POST /admin/v1/uploads/{kind}", Role.ADMIN, _KIND, _TICKET, body=_FORM)
    async def upload(self, http: HttpRequest) -> UploadReport:
        """Load files of products or of orders."""
        report = await self._upload(http, is_preview=False)
        await self._follow_change()
        return report

    @route("GET /admin/v1/upload-progress/{ticket}", Role.ADMIN, _TICKET)
    def upload_progress(self, http: HttpRequest) -> UploadProgress:
        """How far the preview, load or undo with that ticket has come."""
        try:
            written = (self._folder(_TICKET.of(http.arguments)) / PROGRESS_FILE).read_bytes()
        except FileNotFoundError:
            return UploadProgress()
        return msgspec.json.decode(written, type=UploadProgress)

    @route("GET /admin/v1/loads", Role.ADMIN, _LIMIT)
    def loads(self, http: HttpRequest) -> LoadList:
        """The loads of sales, items, feeds, categories and hidden lists, newest first."""
        from tinyrec.storage.database import past_loads  # imports SQL
        from tinyrec.storage.database.connections import Database

        limit, url = _LIMIT.of(http.arguments), parse_url(self._options.database_url)
        with closing(Database(url, _DATABASE_SECONDS, is_frugal=True)) as database:
            found = past_loads.read_loads(database, limit=limit + 1)
        listed = []
        for place, load in enumerate(found[:limit]):
            why_not = past_loads.why_not_undone(load, load.alike_among(found[:place]), RETENTION)
            listed.append(ListedLoad(**msgspec.structs.asdict(load), why_not_undone=why_not))
        return LoadList(listed, len(found) > limit)

    @route("POST /admin/v1/loads/{id}/undo", Role.ADMIN, _ID, _TICKET)
    async def undo_load(self, http: HttpRequest) -> UndoneLoad:
        """Take back what one load changed."""
        outcome = await self._run(UndoTask(_ID.of(http.arguments)), http)
        await self._follow_change()
        assert outcome.undone
        return outcome.undone

    async def _upload(self, http: HttpRequest, is_preview: bool) -> UploadReport:
        kind, content_type = _KIND.of(http.arguments), http.headers.get("Content-Type", "")
        if not content_type.lower().startswith("multipart/form-data"):
            raise invalid("the body must be multipart/form-data, with a part named file")
        outcome = await self._run(UploadTask(cast(Kind, kind), is_preview, content_type), http)
        assert outcome.reply
        return outcome.reply

    async def _follow_change(self) -> None:
        """The change is stored whether or not this mixer can read it just now."""
        with suppress(ServiceError):
            await off_loop(self._on_change, self._threads)

    async def _run(self, task: UploadTask | UndoTask, http: HttpRequest) -> Outcome:
        if self._under_way >= MAX_AT_ONCE:
            message = f"{MAX_AT_ONCE} uploads are under way. Try again when one has ended"
            raise ServiceError(Code.OVERLOADED, message)
        options = self._options
        folder = self._folder(_TICKET.of(http.arguments) or secrets.token_hex())
        job = Job(
            task=task,
            folder=str(folder),
            store_url=options.store_url,
            database_url=options.database_url,
            copies=options.rules_copy,
            retain_days=options.retain_days if options.now is None else None,
        )
        self._under_way += 1
        try:
            await off_loop(_remove_abandoned_folders, self._threads)
            with _made(folder):
                outcome = await _in_process(job, http.body)
        except OSError as error:
            message = f"the server cannot take an upload: {error.strerror}"
            raise ServiceError(Code.UNAVAILABLE, message) from None
        finally:
            self._under_way -= 1
        if outcome.error:
            raise ServiceError(outcome.error.code, outcome.error.message)
        return outcome

    def _folder(self, ticket: str) -> Path:
        """Each mixer of a host finds the same one, and no other user of the host can guess it."""
        name = hmac.new(self._options.admin_token.encode(), ticket.encode(), "sha256").hexdigest()
        return Path(tempfile.gettempdir(), FOLDER_PREFIX + name)


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        raise invalid("the work with that ticket is under way already") from None
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned_folders() -> None:
    """One outlasts its request only if the mixer and its process were both killed outright."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > 2 * MAX_SECONDS:
                shutil.rmtree(folder)


async def _in_process(job: Job, body: bytes) -> Outcome:
    """The job goes by standard input, since its addresses may hold passwords."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "tinyrec_app.console.upload_process"),
        env={name: value for name, value in os.environ.items() if name != FOLDER_VARIABLE},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    assert process.stdin
    assert process.stdout
    assert process.stderr
    try:
        async with asyncio.timeout(MAX_SECONDS):
            _, output, errors, status = await asyncio.gather(
                _feed(process.stdin, msgspec.json.encode(job) + b"\n", body),
                process.stdout.read(),
                process.stderr.read(),
                process.wait(),
            )
    except TimeoutError:
        raise _cut_short(f"took over {MAX_SECONDS // 60} minutes") from None
    finally:
        if process.returncode is None:
            process.kill()
    if status < 0:
        raise _cut_short("was stopped, perhaps for lack of memory")
    if status:
        _log.error("an upload failed: %s", errors.decode(errors="replace").strip())
        raise ServiceError(Code.INTERNAL, "the upload failed; the server's log says why")
    return msgspec.json.decode(output, type=Outcome)


async def _feed(pipe: asyncio.StreamWriter, *parts: bytes) -> None:
    """A piece at a time, or the pipe's buffer would hold a second copy of the body."""
    piece = 1 << 20
    with suppress(ConnectionError), closing(pipe):  # the process's status says why it ended
        for part in parts:
            for start in range(0, len(part), piece):
                pipe.write(part[start : start + piece])
                await pipe.drain()


def _cut_short(cause: str) -> ServiceError:
    message = f"the work {cause}. The list of loads shows whether any of it was stored"
    return ServiceError(Code.UNAVAILABLE, f"{message}. Try fewer files at a time")
