"""The process that does one upload or undo for a mixer, so that the mixer stays small and quick."""

import os
import shutil
import sys
import time
from contextlib import closing
from email.message import Message
from pathlib import Path

import msgspec
from tornado import httputil

from mapreduce.library_settings import tune_libraries
from tinyrec.readers.errors import InputError
from tinyrec.serving.arguments import invalid
from tinyrec.serving.errors import Code, ServiceError
from tinyrec.serving.http_messages import ErrorBody
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import WAY_OUT_OF_LOSS, DatabaseError
from tinyrec.storage.database.marks import raise_if_file_is_lost
from tinyrec.storage.database.past_loads import find_load, why_not_undone
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.errors import StoreError
from tinyrec_app.console.upload_messages import (
    MAX_FILES,
    PROGRESS_FILE,
    RETENTION,
    Job,
    Outcome,
    UndoneLoad,
    UndoTask,
    UploadProgress,
    UploadSettings,
)

_SECONDS_BETWEEN_WRITES = 0.2


class _ProgressFile:
    """Progress that any mixer of this host can read."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / PROGRESS_FILE
        self.begin("Starting", 0)

    def begin(self, stage: str, total: int) -> None:
        self._stage, self._done, self._total = stage, 0, total
        self._write()

    def advance(self, amount: int) -> None:
        self._done += amount
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def _write(self) -> None:
        self._written_at = time.monotonic()
        progress = UploadProgress(self._stage, min(1, self._done / max(1, self._total)))
        (draft := self._path.with_suffix(".draft")).write_bytes(msgspec.json.encode(progress))
        draft.replace(self._path)


def main() -> None:
    tune_libraries()
    os.nice(5)
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    try:
        outcome = _outcome(job)
    except ServiceError as error:
        outcome = Outcome(error=ErrorBody(error.code, str(error)))
    except InputError as error:
        outcome = Outcome(error=ErrorBody(Code.INVALID_ARGUMENT, str(error)))
    except (DatabaseError, StoreError) as error:
        message = str(error).replace(WAY_OUT_OF_LOSS, "Whoever runs this server must put it back")
        outcome = Outcome(error=ErrorBody(Code.UNAVAILABLE, message))
    except OSError as error:
        message = f"the server cannot take the upload: {error.strerror or error}"
        outcome = Outcome(error=ErrorBody(Code.UNAVAILABLE, message))
    finally:
        shutil.rmtree(job.folder, ignore_errors=True)  # the mixer may have been killed
    sys.stdout.buffer.write(msgspec.json.encode(outcome))


def _outcome(job: Job) -> Outcome:
    progress = _ProgressFile(Path(job.folder))
    with closing(Database(parse_url(job.database_url))) as database:
        raise_if_file_is_lost(database.url)
        if isinstance(job.task, UndoTask):
            return Outcome(undone=_undo(job.task.load, database, progress, job.copies))
        files, settings = _parts_of(job.task.content_type, sys.stdin.buffer.read())
        from tinyrec_app.console.upload_loads import Upload  # only now that Arrow is tuned

        upload = Upload(job, files, settings, database, progress)
        return Outcome(upload.run(job.task.kind, job.task.is_preview))


def _parts_of(content_type: str, body: bytes) -> tuple[list[tuple[str, bytes]], UploadSettings]:
    header = Message()
    header["Content-Type"] = content_type
    boundary = header.get_boundary("").encode()
    if body.count(b"--" + boundary + b"\r\n") > MAX_FILES + 1:
        raise _too_many_files()
    texts: dict[str, list[bytes]] = {}
    parts: dict[str, list[httputil.HTTPFile]] = {}
    limits = httputil.ParseMultipartConfig(max_parts=MAX_FILES + 2)
    try:
        httputil.parse_multipart_form_data(boundary, body, texts, parts, config=limits)
    except (httputil.HTTPInputError, UnicodeDecodeError) as error:
        raise invalid(f"the body is not whole multipart/form-data: {error}") from None
    if parts.keys() != {"file"} or texts.keys() - {"settings"}:
        raise invalid("the body must have parts named file, with file names, and may have settings")
    if len(parts["file"]) > MAX_FILES:
        raise _too_many_files()
    try:
        settings = msgspec.json.decode(texts.get("settings", [b"{}"])[-1], type=UploadSettings)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise invalid(f"the settings are not the JSON that this route takes: {error}") from None
    return [(part.filename, part.body) for part in parts["file"]], settings


def _too_many_files() -> ServiceError:
    return invalid(f"an upload may have {MAX_FILES:,} files")


def _undo(load_id: int, database: Database, progress: _ProgressFile, copies: str) -> UndoneLoad:
    if not (found := find_load(database, load_id)):
        raise ServiceError(Code.NOT_FOUND, f"there is no load {load_id}")
    load, later = found
    if refusal := why_not_undone(load, later, RETENTION):
        raise invalid(refusal)
    from tinyrec_app.load_undo import undo_load  # only now that Arrow is tuned

    undone, left = undo_load(database, load, progress, copies)
    return UndoneLoad(undone, left, [one.id for one in reversed(later) if undone])


if __name__ == "__main__":
    main()
