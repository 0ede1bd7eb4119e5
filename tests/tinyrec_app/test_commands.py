"""Settings, mistakes, and the commands that look at a store."""

import json

import click
import pytest

from tests.brute_force import Click
from tests.jobs import build_into
from tests.logs import MIDNIGHT, write_csv
from tests.processes import TINYREC
from tinyrec_app.cli.main import tinyrec as command_line


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, tinyrec, example_log):
    def window(*flags, **env):
        tinyrec("build", example_log, "--min-share=0", *flags, env=env)
        listed = json.loads(tinyrec("generations", "--json").stdout)
        return listed["generations"][0]["settings"]["rules"]["window"]

    settings = tmp_path / "tinyrec.toml"
    settings.write_text('store = "sqlite:///s.db"\nwindow = 5\ncolumns = {user = "userid"}\n')
    assert window() == 5
    settings.write_text(settings.read_text() + "[build]\nwindow = 6\nclick = [2]\nmax_bad = 0.1")
    assert window() == 6
    assert window(TINYREC_WINDOW="7") == 7
    assert window("--window=8", TINYREC_WINDOW="7") == 8
    assert "D" in tinyrec("inspect", "user", "1").stdout
    assert not (tmp_path / "tinyrec-data").exists()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("windw = 5", "'windw' at the top; did you mean 'window'?"),
        ("[serve]\nwindow = 5", "'window' in [serve]"),
        ("[biuld]", "'biuld'"),
        ("[sales.load]\ntable = 'x'", "'table' in [sales.load]"),
        ("sales = 1", "sales must be a table"),
        ("window = ", "tinyrec.toml"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, tinyrec, content, named):
    (tmp_path / "tinyrec.toml").write_text(content)
    assert named in tinyrec("generations", status=2).stderr


@pytest.mark.parametrize("heading", ["[serve]", "[doctor]", "[sales.load]"])
def test_a_database_for_some_commands_does_not_leave_others_with_the_default(
    tmp_path, tinyrec, heading
):
    (settings := tmp_path / "tinyrec.toml").write_text(f'{heading}\ndatabase = "sqlite:///a.db"')
    assert f"under {heading}" in tinyrec("slots", "init", status=2).stderr
    if heading != "[serve]":
        assert f"under {heading}" in tinyrec("doctor", status=2).stderr
    tinyrec("slots", "list", "--database=sqlite:///a.db")
    settings.write_text(f'database = "sqlite:///a.db"\n{settings.read_text()}')
    tinyrec("slots", "list")
    assert not (tmp_path / "tinyrec-data").exists()


@pytest.mark.parametrize(
    "option",
    [
        "--timezone=Mars/Olympus",
        "--memory=1MiB",
        "--max-bad=5",
        "--keep=0",
        "--columns=usr=a",
        "--until=2021-09-30",
        "--encoding=base64",
        "--time-format=%H:%M %p",
        "--time-format=%H:%M %Z",
        "--store=postgres://me:secret@db/x",
        "--store=mysql://me:a@localhost/secret#b@localhost/x",
        "--store=mysql://me:a@localhost/secret?b@localhost/x",
    ],
)
def test_a_wrong_option_is_named(tinyrec, option):
    message = tinyrec("build", "log", option, status=2).stderr
    assert option.partition("=")[0] in message
    assert "secret" not in message


def test_a_wrong_value_is_traced_to_its_source(tmp_path, tinyrec):
    (tmp_path / "tinyrec.toml").write_text("window = 1.5")
    assert "(from tinyrec.toml)" in tinyrec("build", "log", status=2).stderr
    refused = tinyrec("build", "log", status=2, env={"TINYREC_WINDOW": "x"})
    assert "(from TINYREC_WINDOW)" in refused.stderr


@pytest.mark.parametrize("command", ["export", "rollback", "inspect user 1"])
def test_an_empty_store_says_to_build(tinyrec, command):
    assert "tinyrec build" in tinyrec(*command.split(), status=1).stderr


def test_inspect_shows_rows(tinyrec, store_url, example_log):
    build_into(store_url, example_log)
    assert json.loads(tinyrec("inspect", "item", "3", "A", "--json").stdout)["items"] == [
        {"shopid": "3", "itemid": "D", "degree": 2},
        {"shopid": "3", "itemid": "B", "degree": 1},
    ]
    assert tinyrec("inspect", "user", "2").stdout.splitlines()[1].split() == ["1", "3", "C", "1"]
    assert "r:9999999997:00000001:3:D  2" in tinyrec("inspect", "item", "3:A", "--cells").stdout
    assert "no such row" in tinyrec("inspect", "user", "9").stderr
    assert "SHOPID" in tinyrec("inspect", "item", "A", status=2).stderr


def test_ids_stay_text_in_a_spreadsheet_and_a_terminal(tmp_path, tinyrec, store_url):
    log = [Click("u", "0", item, MIDNIGHT) for item in ("=1+1", "-5", "\x1b[2J")]
    build_into(store_url, write_csv(tmp_path / "log", log))
    assert "0,-5,0,'=1+1,1\n0,'=1+1,0," in tinyrec("export").stdout
    assert "'" not in tinyrec("export", "--raw").stdout
    assert "'\\x1b[2J'" in tinyrec("inspect", "item", "=1+1").stdout


def test_generate_is_seeded_and_overwrites_nothing(tmp_path, tinyrec):
    first = tinyrec("generate", "-", "--lines=500").stdout
    assert len(first.splitlines()) == 500
    assert tinyrec("generate", "-", "--lines=500").stdout == first
    assert tinyrec("generate", "-", "--lines=500", "--seed=1").stdout != first
    tinyrec("generate", "day.jsonl.gz", "--lines=500")
    assert "exists" in tinyrec("generate", "day.jsonl.gz", status=1).stderr
    assert json.loads(tinyrec("build", "day.jsonl.gz", "--json").stdout)["records"] == 500


@pytest.mark.parametrize("name", command_line.list_commands(click.Context(command_line)))
def test_each_command_can_be_the_first_to_be_imported(tinyrec, name):
    started_afresh = tinyrec(name, "--help", command=[*TINYREC])
    assert started_afresh.stdout.startswith(f"Usage: tinyrec {name} ")


def test_a_misspelt_command_is_told_the_nearest(tinyrec):
    assert "'build'" in tinyrec("biuld", status=2).stderr
