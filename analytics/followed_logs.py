"""A follower of logs that knows its lines again when it is started with another `--set`."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from analytics.first_settings import first_options, usable, with_ids_of
from analytics.following_files import FileFollower, logs_at
from analytics.log.contract import Log
from database.connections import Database
from database.tables import event_checkpoints
from polling.puller import Pulled
from polling.readings import Options, Readings, remapped
from readers.batch import RECORD
from readers.columns import fold
from readers.event_fields import BadEventError, EventReader, Fields, decode
from readers.files import open_bytes

_SAMPLED_FILES = 3
_SAMPLED_LINES = 5
_SAMPLED_BYTES = 1 << 20
_USUAL_IDS = ("eventid", "id")


class LogFollower(FileFollower):
    def __init__(
        self, paths: Sequence[str], database: Database, log: Log, reader: EventReader
    ) -> None:
        absolute = (os.fsencode(Path(path).expanduser().absolute()) for path in paths)
        places = sorted(path.decode(errors="backslashreplace") for path in absolute)
        columns = {role: fold(key) for role, key in reader.columns.items()}
        if columns.get("id") in _USUAL_IDS:
            del columns["id"]
        given = Options(dict(reader.fixed), columns, [])

        def conflict(first: Options) -> str:
            way_out = "Map the id as before, or give an --id-prefix to count every line anew"
            return (change := remapped("id", first, given)) and f"{change}. {way_out}"

        sample = list(_sample(logs_at(paths), reader))
        group = ["logs", reader.id_prefix]
        self._readings = Readings(database, event_checkpoints, group, places, given)
        self._first = first_options(database, self._readings, given, reader, sample, conflict)
        self._is_in_use = any(usable(reader, sample))
        super().__init__(paths, database, log, with_ids_of(self._first, reader))

    def pull(self) -> Iterator[Pulled]:
        return self._readings.remembering(self._first, super().pull(), self._is_in_use)


def _sample(files: Sequence[Path], reader: EventReader) -> Iterator[Fields]:
    """The first lines of the oldest file and of the newest. The follower reports any fault."""
    for path in dict.fromkeys([*files[:1], *files[-_SAMPLED_FILES:]]):
        with suppress(OSError, EOFError, zlib.error), open_bytes(str(path)) as (stream, _):
            for _line in range(_SAMPLED_LINES):
                record = stream.readline(_SAMPLED_BYTES).strip()
                with suppress(BadEventError):
                    yield reader.fields_of(decode(record)) | {RECORD: record}
