"""Whatever reads the database works on each server as it does on SQLite."""

import re
from pathlib import Path

import pytest

from tests.processes import run, serving
from tests.tinyrec.storage.database.faults import ADMIN, TOKEN
from tests.tinyrec.storage.database.test_backup import filled

RELEASED = Path(__file__).with_name("released") / "version-8"
COMMANDS = [
    f"sales load {RELEASED}/orders.csv",
    "events work --once",
    "events status",
    "sales verify",
    "items search mug",
    "people show ann",
    "build",
    "people forget ann",
    "loads list",
]


def statuses(folder, url):
    """Of every route that reads, asked with a value for whatever it needs."""
    folder.mkdir()
    filled(url, folder)
    for command in COMMANDS:
        run(folder, *command.split(), f"--database={url}")
    found = {}
    with serving(folder, f"--database={url}", "--deadline=20", env=TOKEN) as server:
        for path, methods in server.send("GET", "/openapi.json", None, ADMIN)[1]["paths"].items():
            if "get" in methods and path.startswith(("/api", "/admin")):
                needed = [
                    one
                    for one in methods["get"].get("parameters", [])
                    if one.get("required") or one["name"] == "q"
                ]
                query = "&".join(f"{one['name']}=1" for one in needed if one["in"] == "query")
                target = f"{re.sub(r'{.*?}', '1', path)}?{query}"
                found[path] = server.request(target, "GET", headers=ADMIN)[0].status
        assert "Traceback" not in server.output
    return found


@pytest.mark.servers
@pytest.mark.release
def test_every_command_and_route_that_reads_works_on_postgresql(tmp_path, postgresql):
    expected = statuses(tmp_path / "file", f"sqlite:///{tmp_path}/state.db")
    assert statuses(tmp_path / "server", postgresql.new_database()) == expected
    assert list(expected.values()).count(200) > 20
