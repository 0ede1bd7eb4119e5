"""The advice in messages about files, as the command line and as a page give it."""

import ast
import re
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest

import tinyrec
from tinyrec.readers import advice, products, sales
from tinyrec.readers.errors import InputError
from tinyrec.readers.roles import LABELS
from tinyrec.readers.uploaded_files import uploaded_file
from tinyrec.rules.hidden_files import read_items

ROOT = Path(tinyrec.__file__).parents[1]
FLAG_OR_COMMAND = re.compile(r"(?<![\w-])--[a-z]|\btinyrec [a-z]+\b(?<! has)")
# What a page can reach: every reader but those of clicks, events, tweets and trees, and the loads.
_OF_OTHER_FILES = re.compile(r"advice|clicks|event_fi.*|tweet.*|trees")
READ_FOR_PAGES = [
    *(p for p in (ROOT / "tinyrec/readers").rglob("*.py") if not _OF_OTHER_FILES.fullmatch(p.stem)),
    *(ROOT / f"tinyrec/catalog/{name}.py" for name in ("file_loads", "product_files", "updates")),
    *(ROOT / f"tinyrec/{name}.py" for name in ("sales/file_loads", "rules/hidden_files")),
    *(ROOT / f"tinyrec_app/{name}.py" for name in ("known_ids", "product_loads", "load_undo")),
]
AFTER_A_FLAG_ONLY = {
    "--where names ",
    "not chosen by --where",
    "does not fit --time-format",
    "--attributes would give the slot ",
    "pass --anonymous ',NA,null,VALUE'",
    "Map one, as in --order-columns order=NAME",
}
"""Words that follow only from an option or a command that no page has."""


def _texts_in(path):
    """Every string but the docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    constants = (n for n in nodes if isinstance(n, ast.Constant) and id(n) not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_message_that_a_page_can_show_names_a_flag_except_through_the_table():
    texts = [text for path in READ_FOR_PAGES for text in _texts_in(path)]
    with_flags = [text for text in texts if FLAG_OR_COMMAND.search(text)]
    assert [text for text in with_flags if not text.endswith(tuple(AFTER_A_FLAG_ONLY))] == []
    assert len(with_flags) == len(AFTER_A_FLAG_ONLY)


@pytest.mark.parametrize("has_form", [True, False])
def test_each_piece_of_advice_is_found_again_and_said_without_a_flag(has_form):
    for one in advice.ALL:
        names = [name for _, name, _, _ in Formatter().parse(one.command) if name]
        values = {name: "stock" if "role" in name else "a {b} 'c', (d" for name in names}
        text, settings, _ = advice.reworded(f"f.csv: it is wrong. {one(**values)}\nmore", has_form)
        assert text.startswith("f.csv: it is wrong. ")
        assert text.endswith("\nmore")
        assert not FLAG_OR_COMMAND.search(text), one
        assert settings == {one.setting} - {None}
        assert bool(one.form) == bool(one.setting)


def test_every_control_that_advice_names_is_on_the_form():
    script = (ROOT / "tinyrec_app/console/static/upload-choices.js").read_text()
    named = {label for one in advice.ALL for label in re.findall("“(.*?)”", one.form)}
    assert len(named) > 10
    assert {label for label in named if f'"{label}"' not in script} <= set(LABELS.values())
    assert [name for name in get_args(advice.Setting) if f'"{name}"' not in script] == []
    assert LABELS.keys() == {role.name for role in (*products.ROLES, *sales.ROLES)}


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("item\nmug\n".encode("utf-16"), "gone.csv: is not UTF-8 text. Save it as UTF-8"),
        (b"a;b\n1;2\n", "gone.csv: no column is named for “Product id”, among 'a', 'b'. Rename"),
        (b"item,Bestand\nmug,0\n", "Rename it to stock to use it, or take it out of the file"),
        (b"item,available\nmug,soon\n", "gone.csv, line 2: 'soon'"),
    ],
)
def test_a_page_with_only_a_file_is_told_what_to_change_in_the_file(data, said):
    with pytest.raises(InputError) as refused, uploaded_file("gone.csv", data) as upload:
        read_items(upload.files)
    assert said in str(refused.value)
    assert not FLAG_OR_COMMAND.search(str(refused.value))
    assert not Path(upload.files.patterns[0]).parent.exists()
