import pytest

from tinyrec.readers.errors import InputError
from tinyrec.readers.files import find_files


@pytest.fixture
def folder(tmp_path):
    hidden = ("_SUCCESS", ".a.csv.crc", "_temporary/d.csv", "e.csv._COPYING_")
    for name in ("a.csv", "day [1]/b c.csv", *hidden):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "*", "**/*.csv"])
def test_folders_and_globs_pass_over_hidden_names(folder, pattern):
    assert [path.name for path in find_files([str(folder / pattern)])] == ["a.csv", "b c.csv"]


def test_a_file_named_twice_is_read_once(folder):
    (folder / "link.csv").symlink_to(folder / "a.csv")
    assert len(find_files([str(folder), str(folder / "day [1]/b c.csv")])) == 2


def test_a_path_that_matches_nothing_is_named(folder):
    with pytest.raises(InputError, match=r"\*\.json: no such file"):
        find_files([str(folder / "a.csv"), str(folder / "*.json")])
