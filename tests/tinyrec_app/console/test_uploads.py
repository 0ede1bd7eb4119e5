"""Uploading products and orders: the routes, and the form in a browser."""

import gzip
import io
import json
import os
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from tests.processes import eventually, run, serving
from tests.slow import on_release
from tests.tinyrec.readers.test_advice import FLAG_OR_COMMAND
from tests.tinyrec_app.console.shop import MARKUP
from tests.tinyrec_app.console.visits import check_usable, confirm, press, visit
from tinyrec.catalog.stored_catalog import read_state
from tinyrec.events import raw_events
from tinyrec.events.batches import EventBatch, EventCounter
from tinyrec.readers.errors import InputError
from tinyrec.readers.events import Event, EventItem
from tinyrec.readers.progress import Unwatched
from tinyrec.sales import ledger
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.past_loads import read_loads
from tinyrec.storage.database.tables import event_lines
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate
from tinyrec_app.console.upload_loads import Upload
from tinyrec_app.console.upload_messages import MAX_FILES, Job, UploadSettings, UploadTask
from tinyrec_app.console.uploads import FOLDER_PREFIX
from tinyrec_app.load_undo import undo_load

PRODUCTS = "sku,title,price,stock,Colour\nmug,Mug,4.50,3,red\ntent,Tent,90,0,green\n"
ORDERS = "order_id,date,sku,quantity,customer\n1,2025-03-14 09:30,mug,2,ann\n"
MANY = "sku,title\n" + "".join(f"p{n},Product {n}\n" for n in range(10))


@pytest.fixture
def shop(tmp_path):
    """What the process of an upload runs, called here, since a process takes a second to start."""

    class Shop:
        url = f"sqlite:///{tmp_path}/tinyrec-data/state.db"
        database = Database(parse_url(url))

        def upload(self, kind, files, is_preview=True, **settings):
            (folder := tmp_path / f"upload{len(list(tmp_path.iterdir()))}").mkdir()
            job = Job(
                task=UploadTask(kind, is_preview, ""),
                folder=str(folder),
                store_url=f"sqlite:///{tmp_path}/tinyrec-data/store.db",
                database_url=self.url,
                copies=str(tmp_path),
                retain_days=None,
            )
            named = files if isinstance(files, dict) else {"mine.csv": files}
            parts = [(name, _bytes(data)) for name, data in named.items()]
            upload = Upload(job, parts, UploadSettings(**settings), self.database, Unwatched())
            report = upload.run(kind, is_preview)
            assert not FLAG_OR_COMMAND.search(said := _all_said(report)), said
            assert str(folder) not in repr(report)
            return report

        def load(self, kind, files, **settings):
            return self.upload(kind, files, is_preview=False, **settings)

    with closing(Shop.database):
        yield Shop()


def _bytes(data):
    return data if isinstance(data, bytes) else data.encode()


def _all_said(report):
    return "\n".join([report.problem, *report.notes, *report.bad, *report.doubts, *report.left_out])


def _roles(report):
    return {one.role: one.columns for one in report.groups[0].roles if one.columns}


def test_a_preview_stores_nothing_and_says_what_the_load_then_does(shop, tmp_path):
    first = shop.upload("products", PRODUCTS)
    assert _roles(first) == {
        "item": ["sku"],
        **{role: [role] for role in ("title", "price", "stock")},
    }
    assert [(one.title, one.price, one.available) for one in first.products.sample] == [
        ("Mug", 4.5, True),
        ("Tent", 90, False),
    ]
    assert shop.upload("orders", ORDERS).orders.added == 1
    assert not (tmp_path / "tinyrec-data/state.db").exists()
    assert shop.load("products", PRODUCTS, attributes=("Colour",)).products.added == 2

    next_file, before = "sku,title,Colour\nmug,Big mug,blue\npen,Pen,\n", read_state(shop.database)
    preview = shop.upload("products", next_file, is_whole=True)
    assert read_state(shop.database) == before
    assert (preview.products.added, preview.products.changed, preview.products.removed) == (1, 1, 1)
    assert preview.spare_columns == preview.known_attributes == ["Colour"]
    assert shop.load("products", next_file, is_whole=True).products == preview.products


def test_an_upload_and_the_command_know_the_same_sales_and_products(shop, tmp_path):
    for kind, command, text in ("products", "items", PRODUCTS), ("orders", "sales", ORDERS):
        shop.load(kind, text)
        (tmp_path / "same.csv").write_text(text)
        again = json.loads(run(tmp_path, command, "load", "same.csv", "--json").stdout)
        assert (again["added"], again.get("changed", 0)) == (0, 0)
    [sale] = shop.upload("orders", ORDERS, timezone="Asia/Kolkata").orders.sample
    assert (sale.title, f"{sale.time:%R}", sale.buyer) == ("Mug", "04:00", "ann")


def test_products_from_order_lines_do_not_take_the_units_sold_for_stock(shop):
    lines = "InvoiceNo,StockCode,Description,Quantity\n1,mug,Mug,-1\n"
    [mug] = shop.upload("products", lines).products.sample
    assert (mug.stock, mug.available) == (None, True)
    [mug] = shop.upload("products", lines, columns={"stock": "Quantity"}).products.sample
    assert mug.stock == -1
    [mug] = shop.upload("products", "sku,title,order,quantity\nmug,Mug,1,7\n").products.sample
    assert mug.stock == 7


def test_a_file_with_no_rows_or_of_the_other_kind_is_said_to_be_so(shop):
    for text in "", "sku,title\n":
        assert shop.upload("products", text).problem.endswith("mine.csv: there are no rows of data")
    shopify = "Name,Created at,Financial Status,Lineitem sku,Lineitem quantity,Lineitem name\n"
    report = shop.upload("products", shopify + "#1,2025-03-14,paid,mug,1,Mug\n")
    assert "export of orders or events" in report.notes[-1]


def test_a_workbook_an_archive_and_a_compressed_file_go_by_their_own_names(shop):
    book, archive = openpyxl.Workbook(), io.BytesIO()
    for row in ("sku", "title", "price"), ("pen", "Pen", "dear"):
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("in.csv", "sku,title,price\nink,Ink,1\nnib,Nib,cheap\n")
    files = {
        "Book.xlsx": saved.getvalue(),
        "all.zip": archive.getvalue(),
        "day.CSV.GZ": gzip.compress(b"sku,title,price\npad,Pad,free\n"),
    }
    report = shop.load("products", files)
    [finding] = report.doubts.values()
    places = {(example.path, example.line) for example in finding.examples}
    assert places == {("Book.xlsx[Sheet]", 2), ("all.zip/in.csv", 3), ("day.CSV.GZ", 2)}
    assert list(read_loads(shop.database)[0].files) == list(files)


def test_a_file_s_name_is_never_a_path_a_glob_or_a_flag(shop, tmp_path):
    (other := tmp_path / "other.csv").write_text(MANY)
    names = [str(other), "../other.csv", "*", "--replace", "_hidden", "http://shop.example/a", "~"]
    report = shop.load("products", {name: f"sku,title\nn{n},N\n" for n, name in enumerate(names)})
    assert report.products.items == len(names)
    assert other.read_text() == MANY
    assert list(read_loads(shop.database)[0].files) == names


_SALES = "date,sku,quantity,price\n"
_TROUBLES = {
    "unknown columns": (
        ("orders", "Wann;Was\n2025-03-14;mug\n", "as “Date” or “Product id”"),
        {"columns": {"time": "Wann", "item": "Was"}},
    ),
    "no header": (
        ("orders", "2025-03-14,mug\n2025-03-15,pen\n", "Choose from the file's columns"),
        {"columns": {"time": "1", "item": "2"}},
    ),
    "only ids": (
        ("products", "sku,Bezeichnung\nmug,Becher\n", "Choose the column for “Title”"),
        {"columns": {"title": "Bezeichnung"}},
    ),
    "unused quantity": (
        ("orders", "date,sku,Menge\n2025-03-14,mug,2\n", "Choose it as “Quantity”"),
        {"columns": {"quantity": "none"}},
    ),
    "unknown status": (
        ("orders", "date,sku,status\n2025-03-14,mug,odd\n", "line 2: status is 'odd'"),
        {"columns": {"status": "none"}},
    ),
    "time alone": (
        ("orders", "Tag,time,sku\n2025-03-14,09:30,mug\n", "this one as “Time of day”"),
        {"columns": {"time": "Tag+time"}},
    ),
    "two readings of a date": (
        ("orders", _SALES + "01/02/2025,mug,1,1\n", "“Date” may be day first or month first"),
        {"date_order": "dmy"},
    ),
    "two readings of a number": (
        ("products", 'sku,price\nmug,"6,795"\n', "choose the “Decimal mark”"),
        {"decimal_mark": "comma"},
    ),
    "UTF-16": (
        ("products", PRODUCTS.encode("utf-16"), "set “Encoding” to UTF-16"),
        {"encoding": "utf-16"},
    ),
    "Latin": (
        ("products", "sku,title\nmug,Café\n".encode("cp1252"), "choose the file's “Encoding”"),
        {"encoding": "cp1252"},
    ),
    "many bad": (
        ("orders", _SALES + "2025-03-14,mug,1,1\nsoon,mug,1,1\n", "Skip bad rows, however many"),
        {"allows_many_bad": True},
    ),
    "own events": (
        ("orders", "date,sku,event\n2025-03-14,mug,Kauf\n", "“Events that are sales”"),
        {"purchase_events": ("Kauf",)},
    ),
}


@pytest.mark.parametrize(("trouble", "cure"), _TROUBLES.values(), ids=_TROUBLES)
def test_a_message_names_the_control_that_cures_it(shop, trouble, cure):
    kind, data, words = trouble
    report = shop.upload(kind, data)
    assert words in _all_said(report)
    assert next(iter(cure)).replace("purchase_", "") in report.advised
    assert report.groups or "encoding" in cure
    cured = shop.upload(kind, data, **cure)
    assert (cured.products or cured.orders).added
    assert words not in _all_said(cured)


NOON = datetime(2025, 3, 14, 12, tzinfo=UTC).timestamp()
RECENT = """order_id,date,sku,quantity,price,customer,status
old,2025-03-13 12:00,mug,1,4.50,ann,paid
A1,2025-03-14 12:00,mug,2,4.50,ann,paid
A1,2025-03-14 12:00,pen,1,,ann,paid
A2,2025-03-14 12:05,mug,1,4.50,ann,cancelled
A3,2025-03-14 12:05,mug,1,4.50,ann,unpaid
"""


def _send(shop, *events):
    migrate(shop.database)
    EventCounter(shop.database).count(EventBatch(events))


def _click(shop, **person):
    _send(shop, Event("c", NOON + 20, "click", slot="home", items=(EventItem("mug"),), **person))


def _counted(shop):
    """The sales, the order events, and each line's revenue and whether it is credited."""
    with shop.database.reading() as connection:
        orders = [one for one in raw_events.newest_events(connection) if one.type == "order"]
        rows = connection.execute(sa.select(event_lines)).all()
        lines = {row.line[-3:]: (int(row.revenue) / 1e6, bool(row.place)) for row in rows}
        return ledger.read_state(connection).sales, sum(len(one.items) for one in orders), lines


@pytest.mark.parametrize("steps", ["upload upload", "live upload", "upload live upload"])
def test_a_recent_order_is_one_sale_and_one_event_however_it_comes(shop, steps):
    assert shop.upload("orders", RECENT).orders.recent == 0
    _click(shop, userid="ann")
    assert shop.upload("orders", RECENT, counts_in_results=True).orders.recent == 1
    assert _counted(shop) == (0, 0, {})
    mug, live = (
        EventItem("mug", quantity=2, amount=Decimal(9)),
        {"order_id": "A1", "via_http": True},
    )
    for step in steps.split():
        if step == "upload":
            twice = {"a.csv": RECENT, "b.csv": RECENT}
            shop.load("orders", twice, counts_in_results=True)
        else:
            order = Event("A1", NOON + 40, "order", "ann", items=(mug,), **live)
            _send(shop, order, Event("pay-7", NOON + 50, "payment", items=(mug,), **live))
    assert _counted(shop) == (3, 2, {b"mug": (9, True), b"pen": (0, False)})
    assert shop.upload("orders", RECENT).orders.recent == 0
    refund = EventItem("mug", amount=Decimal(-4))
    _send(shop, Event("back", NOON + 90, "payment", items=(refund,), **live))
    assert _counted(shop)[2][b"mug"] == (5, True)


def test_orders_become_events_only_by_choice_and_then_outlast_an_undo(shop, tmp_path):
    _click(shop, userid="ann")
    orders = shop.load("orders", RECENT, id_prefix="till").orders
    assert (orders.recent, orders.counts_in_results, _counted(shop)) == (1, False, (3, 0, {}))
    shop.load("orders", RECENT, id_prefix="till", counts_in_results=True)
    assert _counted(shop)[:2] == (3, 2)
    for load in read_loads(shop.database):
        undo_load(shop.database, load, Unwatched(), str(tmp_path))
    assert _counted(shop)[:2] == (0, 2)
    unnumbered = shop.upload("orders", "date,sku\n2025-03-14 13:00,mug\n")
    assert (unnumbered.orders.recent, "no order number" in unnumbered.notes[-1]) == (0, True)


def test_a_guest_s_shopify_order_is_credited_by_its_notes_and_paid_by_a_later_file(shop):
    _click(shop, visitorid="v1")
    export = (
        "Name,Email,Created at,Financial Status,Lineitem sku,Lineitem quantity,Lineitem price,"
        "Note Attributes\n#1,g@shop.example,2025-03-14 12:01:05 +0000,paid,mug,2,3,_tinyrec: v1\n"
    )
    shop.load("orders", export.replace("paid", "pending"), counts_in_results=True)
    assert _counted(shop) == (1, 1, {b"mug": (0, True)})
    shop.load("orders", export, counts_in_results=True)
    assert _counted(shop) == (1, 1, {b"mug": (6, True)})


def test_part_of_a_shop_s_export_is_said_to_keep_the_other_products(shop):
    shop.load("products", MANY)
    report = shop.load("products", "Handle,Title,Variant SKU,Variant Price\nmug,Mug,M1,4\n")
    assert report.products.items == 11
    assert report.notes[0].startswith("The catalog's other products stay as they are.")


def test_the_order_of_dates_is_the_one_that_is_chosen(shop):
    data = _SALES + "01/02/2025,mug,1,1\n"
    unsure = shop.upload("orders", data)
    assert unsure.problem.startswith("Choose the “Order of dates”. In 1 of 1 rows, “Date” may be")
    assert unsure.advised == ["date_order"]
    firsts = [shop.upload("orders", data, date_order=one).orders.first for one in ("dmy", "mdy")]
    assert [f"{first:%F}" for first in firsts] == ["2025-02-01", "2025-01-02"]


def test_the_checks_against_what_is_stored_hold_and_name_their_controls(shop):
    shop.load("products", MANY, currency="gbp")
    shop.load("orders", ORDERS)
    for data, settings, label, cure in [
        ("sku,title\np1,One\n", {"is_whole": True}, "smaller catalog", {"allows_shrinking": True}),
        ("sku,price\np1,€5\n", {}, "“Currency”", {"currency": "EUR"}),
        ("shop,sku,title\n7,p1,One\n", {}, "“Accept new shops”", {"new_shops": True}),
    ]:
        with pytest.raises(InputError, match=label):
            shop.load("products", data, **settings)
        assert next(iter(cure)) in shop.upload("products", data, **settings).advised
        assert not shop.upload("products", data, **settings, **cure).problem
    changed = shop.upload("orders", ORDERS.replace("mug,2", "mug,5"))
    assert (changed.conflicts.examples[0].path, changed.advised) == ("mine.csv", ["conflicts"])
    assert len(read_loads(shop.database)) == 2


@contextmanager
def _empty_server(folder, *arguments):
    (scratch := folder / "scratch").mkdir()
    with serving(
        folder, "--rebuild-every=never", *arguments, env={"TMPDIR": str(scratch)}
    ) as server:
        server.leftovers = lambda: list(scratch.glob(f"{FOLDER_PREFIX}*"))
        server.scratch = scratch
        yield server
        eventually(lambda: not server.leftovers())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads")
    with _empty_server(folder, f"--database=sqlite:///{folder}/elsewhere.db") as server:
        yield server


def _post(server, route, files, **settings):
    parts = [('name="settings"', json.dumps(settings))]
    parts += [(f'name="file"; filename="{name}"', data) for name, data in files.items()]
    head = "--edge\r\nContent-Disposition: form-data; {}\r\n\r\n"
    body = b"".join(head.format(about).encode() + _bytes(data) + b"\r\n" for about, data in parts)
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    return server.send("POST", f"/admin/v1/{route}", body + b"--edge--\r\n", headers)


def test_a_load_is_served_at_once_listed_by_its_name_and_undone_once(server):
    (abandoned := server.scratch / f"{FOLDER_PREFIX}old").mkdir()
    os.utime(abandoned, (0, 0))
    with ThreadPoolExecutor() as threads:
        files = {"Früh jahr.csv": "sku,title\nlamp,Lamp\n"}
        loading = threads.submit(_post, server, "uploads/products?ticket=t", files)
        eventually(lambda: server.get("/admin/v1/upload-progress/t")[1]["stage"])
        assert _post(server, "uploads/products?ticket=t", files)[0] == 400
    status, report = loading.result()
    assert (status, server.leftovers()) == (200, [])
    assert server.get("/admin/v1/details?item=:lamp")[1]["items"][0]["title"] == "Lamp"
    newest = server.get("/admin/v1/loads")[1]["loads"][0]
    assert (newest["id"], newest["files"]) == (report["load"], ["Früh jahr.csv"])
    undo = f"/admin/v1/loads/{report['load']}/undo"
    assert server.send("POST", undo)[1]["left"] == 0
    assert "undone already" in server.send("POST", undo)[1]["error"]["message"]
    assert "Lamp" not in str(server.get("/admin/v1/details?item=:lamp"))


@pytest.mark.parametrize(
    ("files", "settings", "said"),
    [
        ({f"{n}.csv": "" for n in range(MAX_FILES + 1)}, {}, "an upload may have 1,000 files"),
        on_release({}, {}, "must have parts named file"),
        on_release({"a.csv": ORDERS}, {"where": "1"}, "unknown field `where`"),
        on_release({"a.csv": ORDERS}, {"timezone": "../../etc"}, "“Time zone”: '../../etc' is not"),
        on_release({"a.csv": ORDERS}, {"columns": {"title": "sku"}}, "'title' is not a role"),
        on_release({"a.pdf": "%PDF-1"}, {}, "a.pdf: is a PDF"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(server, files, settings, said):
    status, reply = _post(server, "uploads/orders", files, **settings)
    assert (status, server.leftovers()) == (400, [])
    assert said in reply["error"]["message"]


@pytest.mark.release
def test_an_upload_whose_process_is_killed_says_so_and_leaves_no_file(server):
    [mixer] = server.children("mixer")
    with ThreadPoolExecutor() as threads:
        loading = threads.submit(_post, server, "upload-previews/products", {"a.csv": MANY})
        [process] = eventually(lambda: [p for p in mixer.children() if "upload" in p.cmdline()[-1]])
        process.kill()
    status, reply = loading.result()
    assert (status, server.leftovers()) == (503, [])
    assert "was stopped" in reply["error"]["message"]


@pytest.mark.release
def test_the_mixer_itself_reads_no_file(tmp_path):
    with _empty_server(tmp_path) as server:
        assert _post(server, "upload-previews/orders", {"a.csv": ORDERS})[1]["orders"]["added"] == 1
        assert server.get("/admin/v1/loads") == (200, {"loads": [], "has_more": False})
        [mixer] = server.children("mixer")
        assert not [part for part in mixer.memory_maps() if "arrow" in part.path]


@pytest.mark.servers
@pytest.mark.release
def test_uploads_go_to_a_database_server_and_its_address_to_no_reply(tmp_path, mariadb):
    with _empty_server(tmp_path, f"--database={mariadb.new_database()}", "--workers=2") as server:
        for kind, text in ("products", PRODUCTS), ("orders", ORDERS):
            loaded = _post(server, f"uploads/{kind}", {"a.csv": text})[1]
            again = _post(server, f"upload-previews/{kind}", {"a.csv": text})[1]
            assert (loaded[kind]["added"] > 0, again[kind]["added"]) == (True, 0)
            assert "mysql" not in str([loaded, again])
        assert server.send("POST", f"/admin/v1/loads/{loaded['load']}/undo")[0] == 200
        assert _post(server, "upload-previews/orders", {"a.csv": ORDERS})[1]["orders"]["added"] == 1


def _choose(page, kind, files):
    chosen = [
        {"name": name, "mimeType": "text/csv", "buffer": _bytes(data)}
        for name, data in files.items()
    ]
    page.locator(f"#{kind}-files").set_input_files(chosen)
    return page.locator(f"#upload-{kind}")


@pytest.mark.browser
def test_a_file_with_unknown_columns_is_mapped_loaded_once_and_undone(page, server):
    visit(page, server, "setup")
    before = len(server.get("/admin/v1/loads")[1]["loads"])
    data = f"Nr;Bezeichnung;Preis;Farbe {MARKUP}\nb1;{MARKUP};4,50;rot\n"
    form = _choose(page, "products", {(name := f"{MARKUP}.csv"): data})
    expect(form.get_by_role("alert")).to_contain_text("no column was recognised as “Product id”")
    for label, column in ("Product id", "Nr"), ("Title", "Bezeichnung"), ("Price", "Preis"):
        form.get_by_label(label, exact=True).select_option(column)
    expect(form.get_by_role("listitem")).to_have_text(f"{MARKUP}b14.50")
    check_usable(page)
    assert len(server.get("/admin/v1/loads")[1]["loads"]) == before

    form.get_by_role("button", name="Load these products").dblclick()
    expect(form.get_by_role("status")).to_have_text("Loaded: 1 product added.")
    assert len(server.get("/admin/v1/loads")[1]["loads"]) == before + 1
    expect(row := page.locator(".loads tbody tr").first).to_contain_text(name)
    check_usable(page)
    press(form, "Undo this load")
    confirm(page, "Undo it")
    expect(form.get_by_role("status")).to_have_text("That load is undone.")
    expect(row).to_contain_text("Undone")
    expect(row.get_by_role("button")).to_have_count(0)


@pytest.mark.browser
@pytest.mark.release
def test_a_choice_comes_into_sight_when_it_matters_and_the_preview_follows_it(page, server):
    visit(page, server, "setup")
    form = _choose(page, "orders", {"till.csv": "date,sku,Menge\n01/02/2025 09:30,mug,2\n"})
    expect(form.get_by_role("alert")).to_contain_text("set “Quantity” to “None” to ignore it")
    expect(form.get_by_label("Order of dates")).to_be_hidden()
    form.get_by_label("Quantity", exact=True).select_option("Menge")
    expect(form).to_contain_text("till.csv, line 2")
    form.get_by_label("Order of dates").select_option("mdy")
    expect(form.locator("tbody")).to_contain_text("2 Jan 2025, 09:30")
    check_usable(page)

    form.get_by_label("Order of dates").select_option("dmy")
    assert not form.get_by_role("button", name="Load these orders").count()
    press(form, "Load these orders")
    expect(form.get_by_role("status")).to_have_text("Loaded: 1 order line added.")
    page.locator(".loads tbody tr").first.get_by_role("button").dblclick()
    confirm(page, "Undo it")
    expect(form.get_by_role("status")).to_have_text("That load is undone.")


@pytest.mark.browser
def test_the_browser_refuses_too_much_before_it_sends_any(page, server):
    visit(page, server, "setup")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    drop = """(zone, [count, size]) => {
        const dataTransfer = new DataTransfer();
        for (let n = 0; n < count; n++) dataTransfer.items.add(new File([new Uint8Array(size)], n));
        zone.dispatchEvent(new DragEvent('drop', {dataTransfer}));
    }"""
    form = page.locator("#upload-orders")
    for files, said in ([MAX_FILES + 1, 1], "limit is 1,000"), ([2, 33 * 10**6], "limit is 64 MB"):
        form.locator(".drop-zone").evaluate(drop, files)
        expect(form.get_by_role("alert")).to_contain_text(said)
    assert not sent


@pytest.mark.skipif("PUBLIC_DATA" not in os.environ, reason="PUBLIC_DATA names no folder")
def test_the_sample_exports_are_recognised_with_their_pictures(shop):
    for path in sorted(Path(os.environ["PUBLIC_DATA"], "shop-exports").iterdir()):
        report = shop.upload("products", {path.name: path.read_bytes()})
        assert re.search(path.name.partition("-")[0], report.groups[0].export, re.IGNORECASE)
        assert all(one.price and one.picture for one in report.products.sample)
        assert path.suffix == ".xml" or "stock" in _roles(report)
        assert report.products.added >= len(report.products.sample) > 0
