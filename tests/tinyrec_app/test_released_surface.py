"""The commands, options, routes and fields of every release are still there."""

import re
from pathlib import Path

import pytest

from tests.tinyrec_app.public_surface import todays_surface

HERE = Path(__file__).parent
CHANGES = {
    "tinyrec build --min-share defaults to '0'": "`--min-share` is 50% by default",
    "tinyrec load --min-share defaults to '0'": "`--min-share` is 50% by default",
    "tinyrec contacts build --min-share defaults to '0'": "`--min-share` is 50% by default",
    "tinyrec build --click defaults to '2,click,view,pv'": "`--click 2,click,view,pv`",
    "tinyrec evaluate --click defaults to '2,click,view,pv'": "`--click 2,click,view,pv`",
    "tinyrec build --strategies defaults to 'degree,session,popular'": (
        "`--strategies degree,session,popular`"
    ),
}
"""What no longer holds, and the words of the changelog that tell users so."""


@pytest.fixture(scope="module")
def today():
    return todays_surface()


def broken(promises, today):
    """A value is still allowed where any value of its type now is."""

    def widened(promise):
        return re.sub("may be integer$", "may be number", re.sub("'.*'$", "string", promise))

    return {one for one in promises if one not in today and widened(one) not in today}


def test_what_was_released_holds_or_has_its_step_in_the_changelog(today):
    files = sorted(HERE.glob("released_surfaces/*.txt"))
    promises = {line for file in files for line in file.read_text("utf-8").splitlines()}
    assert broken(promises, today) == CHANGES.keys()
    changelog = (HERE.parents[1] / "CHANGELOG.md").read_text("utf-8")
    assert [words for words in CHANGES.values() if words not in changelog] == []


def test_what_is_not_there_is_found(today):
    promises = {
        "tinyrec build --windows takes a value",
        "tinyrec build --window is a flag",
        "tinyrec build --runner spark",
        "tinyrec export takes 1 arguments",
        "GET /api/v1/recommend ?period may be 'year'",
        "GET /api/v1/recommend 200.items[].itemid may be integer",
        "GET /q2 ?user_id is optional",
    }
    assert broken(promises, today) == promises
