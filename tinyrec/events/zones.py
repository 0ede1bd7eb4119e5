"""The time zones in which this server can report."""

import zoneinfo
from functools import cache
from pathlib import Path


@cache
def zone_names() -> list[str]:
    """Each by its present name, such as Asia/Kolkata. Only zone.tab tells those from old ones."""
    names = zoneinfo.available_timezones()
    tables = (Path(folder, "zone.tab") for folder in zoneinfo.TZPATH)
    if table := next(filter(Path.is_file, tables), None):
        lines = table.read_text("utf-8").splitlines()
        names &= {line.split("\t")[2] for line in lines if not line.startswith("#")}
    return ["UTC", *sorted(names - {"UTC"})]
