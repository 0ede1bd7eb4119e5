"""Each sale counts once, however its files arrive."""

import gzip
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.processes import ENVIRONMENT, eventually
from tests.tinyrec.sales import shops
from tests.tinyrec.sales.brute_force import DAY, Sale
from tests.tinyrec.sales.shops import NOON, as_stored, load, stored, write_sales
from tinyrec.readers.errors import InputError
from tinyrec.sales import staging
from tinyrec.sales.retention import purge

SALES = [Sale("1", NOON, "s", "a", 2), Sale("1", NOON, "s", "a", 2), Sale("2", NOON, "s", "b", -1)]


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tinyrec-data/state.db"


@pytest.mark.parametrize("sale_id", ["7", ""])
def test_a_file_saved_another_way_adds_nothing(tmp_path, url, sale_id):
    sales = [sale._replace(id=sale_id) for sale in SALES]
    text = write_sales(tmp_path / "a.csv", sales).read_bytes()
    assert load(url, tmp_path / "a.csv").added == 3
    copies = {
        "b.csv.gz": gzip.compress(text),
        "c.tsv": b"\xef\xbb\xbf" + text.replace(b",", b"\t").replace(b"\r", b"").rstrip(),
        "d.csv": text.replace(b",2\r", b",2.0\r").replace(b",a,", b',"a",'),
    }
    copies["e.jsonl"] = "\n".join(json.dumps(sale._asdict()) for sale in sales).encode()
    copies["g.json"] = json.dumps(
        [s._asdict() | {"note": "x"} for s in sales[::-1]], indent=1
    ).encode()
    for name, content in copies.items():
        (tmp_path / name).write_bytes(content)
    parquet.write_table(pa.Table.from_pylist([s._asdict() for s in sales]), tmp_path / "f.parquet")
    for name in [*copies, "f.parquet"]:
        assert load(url, tmp_path / name).added == 0, name
    assert stored(url) == as_stored(sales)


def test_with_no_id_only_the_buyer_or_the_receipt_tells_two_sales_apart(tmp_path, url):
    for column, value, added in [
        ("buyer", "x", 1),
        ("buyer", "y", 1),
        ("buyer", "x", 0),
        ("note", "z", 0),
        ("status", "shipped", 0),
    ]:
        (path := tmp_path / "a.csv").write_text(f"time,item,{column}\n{NOON},a,{value}\n")
        assert load(url, path).added == added
    assert stored(url) == [(NOON, "0", "a", 1)] * 2


def test_with_no_id_seconds_tell_sales_apart_unless_they_were_dropped(tmp_path, url):
    for clock, added in [("9:00:11", 1), ("9:00:12", 1), ("9:00", 0)]:
        (path := tmp_path / "a.csv").write_text(f"time,item\n3/14/2025 {clock},a\n")
        assert load(url, path).added == added


def test_a_mended_line_is_added_and_its_twin_is_not_counted_again(tmp_path, url):
    path = write_sales(tmp_path / "a.csv", [SALES[0]._replace(quantity="five"), SALES[1]])
    assert list(load(url, path, max_bad=0.5).bad) == ["quantity is not a number"]
    write_sales(path, mended := [SALES[0]._replace(quantity=5), SALES[1]])
    load(url, path)
    assert stored(url) == as_stored(mended)


@pytest.mark.parametrize("quantity", ["1.5", "1e10", "NaN", "1,000", "٣", "2 dozen", "1.125"])
def test_too_many_bad_records_change_nothing(tmp_path, url, quantity):
    good = write_sales(tmp_path / "a.csv", SALES)
    bad = write_sales(tmp_path / "b.csv", [SALES[0]._replace(id="9", quantity=quantity)])
    with pytest.raises(InputError, match=r"b\.csv:2"):
        load(url, good, bad)
    assert not (tmp_path / "tinyrec-data").exists()


@pytest.mark.parametrize(
    ("quantities", "units"),
    [
        (("2.000", "3.000"), 5),
        (("2,000", "3"), 2003),
        (("1,200",), 1200),
        (("2.000", "1.200,00"), 3200),
        (("(2)", "3-", "10 pcs", ""), 6),
    ],
)
def test_a_column_of_quantities_shows_how_it_is_written(tmp_path, url, quantities, units):
    sales = [SALES[0]._replace(quantity=quantity) for quantity in quantities]
    assert load(url, write_sales(tmp_path / "a.csv", sales)).units == units


def test_a_quantity_with_two_readings_is_given_both_and_the_flag(tmp_path, url):
    path = write_sales(tmp_path / "a.csv", [SALES[0]._replace(quantity=q) for q in ("2.000", "3")])
    with pytest.raises(InputError, match=r"(?s)--decimal-mark.*a.csv:2: '2.000' is 2.000 .* 2000"):
        load(url, path)
    assert load(url, path, options={"decimal_mark": "comma"}).units == 2003


def test_a_dry_run_says_what_is_new_and_stores_nothing(tmp_path, tinyrec, url):
    def dry_run(*options):
        summary = json.loads(tinyrec("sales", "load", path, "--dry-run", "--json", *options).stdout)
        return [summary[name] for name in ("sales", "returns", "units", "added")]

    path = write_sales(tmp_path / "a.csv", SALES)
    assert dry_run() == [3, 1, 3, 3]
    assert not (tmp_path / "tinyrec-data").exists()
    load(url, write_sales(tmp_path / "b.csv", SALES[:1]))
    assert (dry_run()[-1], dry_run("--id-prefix=till-")[-1]) == (2, 3)
    assert stored(url) == as_stored(SALES[:1])


def test_loads_at_the_same_time_share_the_sales_between_them(tmp_path, new_database, monkeypatch):
    monkeypatch.setattr(staging, "BATCH_ROWS", 50)
    url, sales = new_database(), [Sale(str(n), NOON - n, "s", "a", 1) for n in range(900)]
    paths = [write_sales(tmp_path / f"{n}.csv", sales[100 * n :]) for n in range(3)]
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(lambda path: load(url, path).added, paths)) == len(sales)
    assert stored(url) == as_stored(sales)


def test_a_killed_load_is_finished_by_running_it_again(tmp_path, tinyrec, new_database):
    url, sales = new_database(), [Sale("", NOON - n // 3, "s", "a", 1) for n in range(30_000)]
    load(url, write_sales(path := tmp_path / "a.csv", sales[:10]))
    write_sales(path, sales)
    in_small_batches = (
        "import tinyrec.sales.staging as s; s.BATCH_ROWS = 100;"
        " import tinyrec_app.cli.main as m; m.main()"
    )
    command = [sys.executable, "-c", in_small_batches, "sales", "load", path, f"--database={url}"]
    for _ in range(2):
        before = len(stored(url))
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as loading:
            eventually(lambda before=before: len(stored(url)) > before)
            loading.kill()
    assert len(stored(url)) < len(sales)
    load(url, path)
    assert stored(url) == as_stored(sales)
    tinyrec("sales", "verify", f"--database={url}")


def test_lifetime_totals_and_keys_outlive_a_purge(tmp_path, tinyrec, url):
    now = int(time.time()) // 60 * 60
    old = [Sale(str(age), now - age * DAY, "s", "a", age) for age in (50, 40, 29)]
    old.append(Sale("new", now, "s", "a", 1))
    tinyrec("sales", "load", path := write_sales(tmp_path / "a.csv", old), "--retain=30d")
    assert [row[1:] for row in stored(url)] == [("s", "a", 90), ("s", "a", 29), ("s", "a", 1)]
    assert load(url, path).added == 0
    with shops.opened(url) as database:
        assert purge(database, 30, now) == 0
    tinyrec("sales", "verify")
    assert "purged" in tinyrec("sales", "verify", f"--now={now - 15 * DAY}", status=1).stderr
    assert "30 or more" in tinyrec("sales", "load", path, "--retain=7", status=2).stderr


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        ("DELETE FROM sales_blocks", "stored sales: 0, but should be 3"),
        ("DELETE FROM sales_keys", "keys: 0, but should be 3"),
        ("UPDATE sales_blocks SET data = substr(data, 1, 300)", "damaged"),
        ("UPDATE sales_blocks SET batch = 0, hour = 1e9", "should be [4, 4, 4, 4]"),
    ],
)
def test_verify_finds_damage(tmp_path, tinyrec, url, harm, named):
    load(url, write_sales(tmp_path / "a.csv", SALES))
    shops.execute(url, harm)
    done = tinyrec("sales", "verify", f"--now={NOON}", status=1)
    assert named in done.stdout + done.stderr


def test_one_known_sale_among_many_new_ones_is_not_counted_again(tmp_path, new_database):
    url, sales = new_database(), [Sale(str(n), NOON, "s", "a", 1) for n in range(5000)]
    load(url, write_sales(tmp_path / "a.csv", [sales[0], sales[1]._replace(quantity=2)]))
    loaded = load(url, write_sales(tmp_path / "b.csv", sales))
    assert (loaded.added, loaded.conflicts.count, shops.sold(url)) == (4998, 1, {"a": 5001})
