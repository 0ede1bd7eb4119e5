import json

import pytest

from tests.tinyrec.sales.shops import catalog
from tinyrec.readers.errors import InputError
from tinyrec.readers.inputs import GivenFiles
from tinyrec.rules import rulebook
from tinyrec.rules.hidden_files import read_items
from tinyrec.rules.kinds import Hide
from tinyrec.serving.errors import ServiceError


@pytest.fixture
def listed(tinyrec):
    return lambda *about: tinyrec("rules", "list", *about).stdout.splitlines()


def test_each_rule_is_listed_in_words_and_has_its_reverse(tmp_path, tinyrec, listed):
    assert listed() == []
    assert not (tmp_path / "tinyrec-data").exists()
    catalog(f"sqlite:///{tmp_path}/tinyrec-data/state.db", tmp_path, {"7": ["mugs"]})
    tinyrec("slots", "set", "home")
    rules = {
        r"hide a\:b:c:d": (r"hide a\:b:c:d", r"unhide a\:b:c:d"),
        "hide all of shop 3, in the slot home": (
            "hide --shop=3 --slot=home",
            "unhide --shop=3 --slot=home",
        ),
        "pin 3:7 at position 2 beside 3:8": (
            "pin 3:7 --position=2 --beside=3:8",
            "unpin 3:7 --beside=3:8",
        ),
        "keep to the category mugs": ("category mugs", "category --off"),
        "list at most 2 of each shop": ("cap 2", "cap --off"),
        "drop what the user has clicked": ("drop-clicked", "drop-clicked --off"),
    }
    for words, (command, _) in rules.items():
        assert tinyrec("rules", *command.split()).stdout == f"Added: {words}\n"
    assert listed() == list(rules)[::-1]
    for words, (_, reverse) in rules.items():
        assert tinyrec("rules", *reverse.split()).stdout == f"Removed: {words}\n"
    assert listed() == []


def test_a_list_is_replaced_by_its_next_file_and_leaves_other_rules_alone(
    tmp_path, tinyrec, listed
):
    (file := tmp_path / "out of stock.csv").write_text("Shop ID,SKU\n3,7\n3,8\n")
    tinyrec("rules", "hide", "3:7")
    tinyrec("rules", "hide", "--file", file)
    file.write_text("Shop ID,SKU\n3,8\n3,9\n4,9\n")
    result = json.loads(tinyrec("rules", "hide", "--file", file, "--json").stdout)
    assert (result["items"], result["added"], result["removed"]) == (3, 2, 1)
    assert listed() == ["hide 3:7", "hide the list out-of-stock, of 3"]

    file.write_text("Shop ID,SKU\n3,\n")
    assert "out of stock.csv:2" in tinyrec("rules", "hide", "--file", file, status=1).stderr
    assert listed("3:8") == ["hide 3:8, by the list out-of-stock"]
    tinyrec("rules", "unhide", "--list=out-of-stock")
    assert listed() == ["hide 3:7"]


def test_unhide_says_what_still_hides_the_item(tinyrec):
    assert "Made a new database" in tinyrec("rules", "hide", "3:7", "7").stderr
    tinyrec("rules", "hide", "--shop=3")
    assert tinyrec("rules", "unhide", "3:7").stderr.splitlines() == [
        "Still in force: hide 7 in every shop",
        "Still in force: hide all of shop 3",
    ]


@pytest.mark.parametrize(
    ("removal", "left"),
    [
        (Hide("7"), []),
        (Hide("7", "3"), ["", "0"]),
        (Hide("7", "0"), ["3", "3"]),
        (Hide("7", "3", "gone"), ["", "0", "3"]),
    ],
)
def test_unhiding_reaches_every_list_and_with_no_shop_every_shop(removal, left):
    book = rulebook.Rulebook([Hide("7"), Hide("7", "0"), Hide("7", "3"), Hide("7", "3", "gone")])
    book.change(remove=[removal])
    assert [rule.shopid for rule in book.rules] == left


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(rulebook, "MAX_RULES", 2)
    with pytest.raises(ServiceError, match=r"may be 2 rules.*would make 3"):
        rulebook.Rulebook([]).set_list("all", "", [("", item) for item in "abc"])


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("\ufeff3:7\r\n\r\n  \r\n 3:007 \r\n8.0\r\n3:7\r\n", [("3", "7"), ("3", "007"), ("", "8")]),
        ("Out of stock\n\nshop_id;item_id;left\n3;7.0;0\n", [("3", "7")]),
        ("id\ngid://shop/7\n", [("", "gid://shop/7")]),
        ('{"itemid": 7, "shopid": 3}\n', [("3", "7")]),
    ],
)
def test_a_file_is_a_table_or_an_item_on_each_line(tmp_path, text, items):
    (tmp_path / "file").write_text(text, newline="")
    assert read_items(GivenFiles([f"{tmp_path}/file"], max_bad=0)).items == items


@pytest.mark.parametrize("text", ["3,7\n3,8\n", "Code;Left\n7;0\n", "3\t7\n"])
def test_a_table_with_unknown_columns_is_not_taken_for_lines(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match="--columns"):
        read_items(GivenFiles([f"{tmp_path}/file"], max_bad=0))


@pytest.mark.parametrize(
    "text",
    [
        "<html>\n<h1>502</h1>\n</html>\n",
        "",
        "Unauthorized",
        "Forbidden\n",
        "401\n",
        "Error:1020\n",
        "Bad Gateway\n",
        '{"error": "no"}\n',
        "null\n",
        '{"error": "no", "details": []}',
        "<error>no</error>",
    ],
)
def test_a_failed_export_is_not_taken_for_a_list(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match="file"):
        read_items(GivenFiles([f"{tmp_path}/file"], max_bad=0.05))


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("rules hide", 2, "Give items"),
        ("rules hide --shop=3 7", 2, "--shop is for a whole shop"),
        ("rules hide gone.csv", 2, "put --file before it"),
        ("rules hide 3:", 2, "has no item"),
        ("rules hide --shop=", 2, "shopid must be 1 to 128"),
        ("rules hide 3:7 --slot=none", 1, "no slot 'none'"),
        ("rules unhide --list=none", 1, "no list 'none'"),
        ("rules category mugs", 1, "no catalog"),
        ("slots set a/b", 2, "cannot name a slot"),
    ],
)
def test_a_mistake_is_named(tinyrec, command, status, cause):
    assert cause in tinyrec(*command.split(), status=status).stderr


def test_a_slot_keeps_the_options_that_are_not_given_and_takes_its_rules_along(tinyrec, listed):
    tinyrec("slots", "set", "home", "--strategy=popular", "--fill")
    slot = json.loads(tinyrec("slots", "set", "home", "--limit=3", "--json").stdout)
    assert (slot["strategy"], slot["fill"], slot["limit"]) == ("popular", True, 3)
    assert tinyrec("slots", "list").stdout.split()[8:11] == ["home", "popular", "3"]
    tinyrec("rules", "cap", "1", "--slot=home")
    tinyrec("slots", "remove", "home")
    assert (listed(), tinyrec("slots", "list").stdout) == ([], "")
