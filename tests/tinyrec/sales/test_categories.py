"""Trees in each form, and what the catalog makes of them."""

import pytest

from tinyrec.catalog.categories import Categories
from tinyrec.readers.errors import InputError
from tinyrec.readers.inputs import GivenFiles
from tinyrec.readers.trees import read_tree


def categories(tmp_path, text, used=(), **columns):
    (path := tmp_path / "tree.txt").write_text(text)
    return Categories(read_tree(GivenFiles([str(path)]).with_columns(columns)).links, used)


@pytest.mark.parametrize(
    ("text", "lineage"),
    [
        ("category,parent\nc,b\nb,a\na,\n", ("a", "b", "c")),
        ("id\tparent_id\tname\n3\t2.0\tc\n2\t1.0\tb\n1\tNULL\ta\n", ("1", "2", "3")),
        ('{"category": "c", "parent": "b"}\n{"category": "b", "parent": null}\n', ("b", "c")),
        ("a > b, too > c\n", ("a", "a > b, too", "a > b, too > c")),
        ('\ufeffPath\r\n"a>b, too>c"\r\n\r\n', ("a", "a > b, too", "a > b, too > c")),
        ("# Version: 1\n30 - a > b - x > c\n10 - a\n20 - a > b - x\n", ("10", "20", "30")),
        ("1\N{NO-BREAK SPACE}- a\n2 \N{EN DASH} a > c\n", ("1", "2")),
    ],
)
def test_each_form_of_tree_gives_a_lineage(tmp_path, text, lineage):
    tree = categories(tmp_path, text)
    assert tree.lineages[tree.find("c")] == lineage
    assert tree.children[""] == [lineage[0]]


def test_a_category_is_found_by_id_or_path_or_a_label_of_its_own(tmp_path):
    tree = categories(tmp_path, "1 - A\n2 - A > Same\n3 - B > Same\n4 - B > Own\n")
    assert list(map(tree.find, ["2", "B>Same", "Own", "Same", "own"])) == [
        "2",
        "3",
        "4",
        None,
        None,
    ]


def test_paths_work_in_a_tree_of_columns_too(tmp_path):
    text = "id,parent,name\nh,,Home\nk,h,Kitchen\ng,h,Gifts\nc,k,Cups\nc,g,Cups\n"
    tree = categories(tmp_path, text, used=["Home > Drinks", "h > Gifts > Cups"])
    assert {tree.find(path) for path in ("Home>Kitchen>Cups", "h > g > c")} == {"c"}
    assert (tree.children[""], tree.strays) == (["h"], ["Home > Drinks"])
    assert tree.lineages[tree.find("Home>Drinks")] == ("h", "Home > Drinks")


def test_a_name_that_differs_by_a_space_is_another_category(tmp_path):
    tree = categories(tmp_path, "category,parent\nb,a\n", used=["a ", " b"])
    assert tree.children[""] == [" b", "a", "a "]


def test_a_misspelt_parent_among_ids_is_pointed_out(tmp_path):
    (path := tmp_path / "tree.txt").write_text("1 - Home\n2 - Hone > Cups\n")
    [finding] = read_tree(GivenFiles([str(path)])).report.doubts.values()
    assert list(map(str, finding.examples)) == [f"{path}:2: 'Hone'"]


def test_a_path_that_the_tree_lacks_hangs_from_the_part_it_has(tmp_path):
    tree = categories(tmp_path, "1 - A\n2 - A > B\n", used=["A > B > New", "2"])
    assert tree.strays == ["A > B > New"]
    assert tree.lineages["A > B > New"] == ("1", "2", "A > B > New")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("category,parent\na,a\n", "cycle: 'a' > 'a'"),
        ("1 - A\n2 - A\n", r"tree\.txt:2: 'A' has two ids"),
        ("a > > b\n", "empty name"),
        ("category,parent\n" + "".join(f"{n + 1},{n}\n" for n in range(1001)), "1,000 ancestors"),
        ("one,two\n1,2\n", "no column for category, parent"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_tree_is_refused(tmp_path, text, named):
    with pytest.raises(InputError, match=named):
        categories(tmp_path, text)


def test_a_cycle_is_named_and_changes_nothing(tmp_path, tinyrec):
    (tmp_path / "items.csv").write_text("sku,node\nx,a\n")
    (tree := tmp_path / "tree.csv").write_text("node,up\na,b\n")
    command = [
        "sales",
        "catalog",
        "items.csv",
        "--tree=tree.csv",
        "--columns=category=node,parent=up",
    ]
    tinyrec(*command)
    before = (tmp_path / "tinyrec-data/state.db").read_bytes()
    tree.write_text("node,up\na,b\nb,c\nc,a\nd,a\n")
    assert "cycle: 'a' > 'c' > 'b' > 'a'" in tinyrec(*command, status=1).stderr
    assert (tmp_path / "tinyrec-data/state.db").read_bytes() == before
