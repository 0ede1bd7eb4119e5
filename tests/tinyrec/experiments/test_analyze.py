"""`tinyrec experiments analyze`."""

import json

import pytest

from tests.tinyrec_app.test_public_data import DATA

COOKIE_CATS = DATA / "cookie-cats.csv.gz"
ROWS = [(n, "control", int(n < 100), 4) for n in range(1000)]
ROWS += [(n + 1000, "b", int(n < 99), 2) for n in range(900)]


@pytest.fixture
def analyze(tmp_path, tinyrec):
    def run(*options, rows=ROWS, header="user_id,variant,metric,shown", status=0):
        lines = (",".join(map(str, row)) for row in rows)
        (tmp_path / "people.csv").write_text("\n".join([header, *lines]))
        done = tinyrec("experiments", "analyze", "people.csv", "--json", *options, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return run


def test_a_table_gives_each_variant_s_lift(analyze):
    found = analyze("--split=control=10,b=9")
    control, variant = found["variants"]
    nothing = dict.fromkeys(["lift", "interval", "p_value"])
    assert control == {"name": "control", "users": 1000, "mean": 0.1} | nothing
    assert (variant["users"], variant["mean"], variant["lift"]) == (900, 0.11, pytest.approx(0.1))
    assert variant["p_value"] == pytest.approx(0.478, abs=0.001)
    assert variant["interval"][0] < 0 < 0.1 < variant["interval"][1]
    assert found["sample_ratio_p"] == 1
    assert found == analyze("--split=10,9")
    assert analyze()["sample_ratio_p"] == pytest.approx(0.0218, abs=0.0001)


def test_words_for_true_and_false_and_a_variant_saved_as_a_float(analyze):
    rows = [(n, {"control": "0.0", "b": " 1"}[v], ("FALSE", "Yes")[x], 1) for n, v, x, _ in ROWS]
    found = analyze("--control=0.0", rows=rows)["variants"]
    assert [(one["name"], one["mean"]) for one in found] == [("0", 0.1), ("1", 0.11)]


def test_the_verdict_owns_up_to_bad_rows(analyze):
    assert analyze(rows=[*ROWS, (-1, "b", "", 1)])["verdict"].endswith("could change this: 1.")


def test_a_ratio(analyze):
    found = analyze("--columns=per=shown")
    assert [one["mean"] for one in found["variants"]] == [0.025, 0.055]


def test_a_planned_variant_with_nobody_raises_the_alarm(analyze):
    assert analyze("--split=control=10,b=9,c=9")["outcome"] == "uneven_split"


@pytest.mark.parametrize(
    ("options", "rows", "words"),
    [
        (["--control=a"], ROWS, "one of the variants, which are 'b', 'control'"),
        (["--split=control=1,c=1"], ROWS, "--split must name each"),
        ([], ROWS[:1000], "only the variant 'control'"),
        ([], ROWS * 2, "give each person one row"),
        (["--max-bad=0"], [*ROWS, (-1, "b", "", 1)], "write 0 for none"),
        (["--max-bad=0"], [*ROWS, (-1, "b", "nan", 1)], "people.csv:1902"),
        (
            ["--columns=variant=user_id,user=shown"],
            [(n, 1, 1, n) for n in range(30)],
            "20 variants",
        ),
    ],
)
def test_what_cannot_be_judged_is_refused(analyze, options, rows, words):
    assert words in analyze(*options, rows=rows, status=1)


@pytest.mark.skipif(not COOKIE_CATS.exists(), reason="PUBLIC_DATA lacks it")
def test_cookie_cats_gives_the_known_answer(tinyrec):
    options = ["--columns=variant=version,metric=retention_7", "--control=gate_30", "--json"]
    found = json.loads(tinyrec("experiments", "analyze", COOKIE_CATS, *options).stdout)
    retained = [(round(one["mean"] * one["users"]), one["users"]) for one in found["variants"]]
    assert retained == [(8502, 44_700), (8279, 45_489)]
    assert round(found["variants"][1]["p_value"], 4) == 0.0016
    assert round(found["sample_ratio_p"], 4) == 0.0086
