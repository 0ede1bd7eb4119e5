"""Made-up files in the shape of each known export, read with no flags."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from hbase_schema.histories import Kind
from tests.tinyrec.catalog.shop import products
from tests.tinyrec.readers import samples
from tests.tinyrec.readers.reading import read
from tests.tinyrec.readers.samples import NINE
from tests.tinyrec.sales.shops import load, net, sold
from tinyrec.readers.event_fields import EventReader, meanings_of
from tinyrec.readers.event_files import EventFiles
from tinyrec.readers.inputs import GivenFiles
from tinyrec.rules.hidden_files import read_items

WHEN = "2025-03-14 09:00:00"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tinyrec-data/state.db"


@pytest.fixture
def write(tmp_path):
    def writing(content):
        if not isinstance(content, str):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        (tmp_path / "export").write_text(content)
        return tmp_path / "export"

    return writing


def details(url):
    return {one.itemid: (one.title, one.picture) for one in products(url).values()}


def hidden(path, **columns):
    return [item.itemid for item in read_items(GivenFiles([str(path)]).with_columns(columns)).items]


SHOPIFY_ORDERS = f"""\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku,Cancelled at,Id
#1,,paid,{WHEN} +0000,2,MUG,,51
#1,,,,3,'007,,
#2,,,{WHEN} +0000,40,MUG,,
#2,,paid,{WHEN} +0000,40,LAMP,{WHEN} +0000,52
#3,,refunded,{WHEN} +0000,5,LAMP,,53
#3,,,{WHEN} +0000,5,MUG,,
#4,,pending,{WHEN} +0000,1,,,54
#1,,,{WHEN} +0000,1,MUG,,
"""
WOO_ROWS = f"""\
order_id,order_date,status,item_id,item_product_id,item_sku,item_quantity,item_refunded_qty
1,{WHEN},completed,901,11,MUG,4,-1
1,{WHEN},completed,902,12,007,3,0
2,{WHEN},pending,903,11,MUG,9,0
3,{WHEN},cancelled,904,11,MUG,9,0
4,{WHEN},processing,905,0,unknown_product,9,0
"""
WOO_PACKED = f"""order_id,order_date,status,line_items
1,{WHEN},on-hold,id:9|name:A\\|B\\; C|sku:MUG|quantity:3|a:b;id:1|product_id:007|quantity:3
2,{WHEN},failed,id:11|name:Mug|sku:MUG|quantity:9
"""
WOO_COLUMNS = f"""order_id,order_date,status,line_item_1,line_item_2
1,{WHEN},completed,name:Mug|product_id:1|sku:MUG|quantity:3,name:Tray|sku:007|quantity:3
2,{WHEN},refunded,name:Mug|product_id:1|sku:MUG|quantity:3,
"""
WOO_ADVANCED = f"""Order Number,Order Status,Order Date,SKU,Item #,Item Name,Quantity (- Refund)
1,On hold,{WHEN},MUG,1,Mug,3
,,,007,2,Tray,3
2,Pending payment,{WHEN},MUG,1,Mug,9
"""
WOO_API = json.dumps(
    [
        {
            "id": 1,
            "status": "processing",
            "date_created": "2025-03-14T10:00:00",
            "date_created_gmt": "2025-03-14T09:00:00",
            "line_items": [
                {"id": 9, "product_id": 1, "variation_id": 0, "sku": "MUG", "quantity": 3},
                {"id": 10, "product_id": "007", "variation_id": 0, "sku": "", "quantity": 3},
            ],
        }
    ]
)


@pytest.mark.parametrize(
    "content",
    [SHOPIFY_ORDERS, WOO_ROWS, WOO_PACKED, WOO_COLUMNS, WOO_ADVANCED, WOO_API],
    ids=lambda content: content[:50],
)
def test_orders_count_less_those_that_were_cancelled_or_never_paid(write, url, content):
    loaded = load(url, write(content), max_bad=0)
    assert net(url) == {(NINE, "MUG"): 3, (NINE, "007"): 3}
    assert load(url, write(content)).known == loaded.sales


def test_a_later_export_takes_back_what_was_refunded_since(write, url):
    load(url, write(WOO_ROWS))
    load(url, write(WOO_ROWS.replace("4,-1", "4,-3").replace("pending", "completed")))
    assert sold(url) == {"MUG": 10, "007": 3}
    loaded = load(url, write(WOO_ROWS.replace("completed", "refunded")))
    assert (sold(url), loaded.taken_back) == ({"MUG": 9}, 2)


def test_the_command_says_which_export_it_chose_and_can_be_told_otherwise(write, tinyrec):
    command = ("sales", "load", write(SHOPIFY_ORDERS), "--dry-run")
    assert "Columns of export (Shopify orders): id=Name" in tinyrec(*command).stderr
    assert "(Shopify" not in tinyrec(*command, "--format=plain", "--max-bad=1").stderr
    write(f"Created at,Lineitem sku\n{WHEN},MUG\n")
    assert "(Shopify orders)" in tinyrec(*command, "--format=shopify").stderr


OLD_NAMES = (
    "Handle,Title,Published,Option1 Value,Variant SKU,Variant Inventory Tracker,"
    "Variant Inventory Qty,Variant Inventory Policy,Image Src,Variant Image"
)
NEW_NAMES = (
    "URL handle,Title,Published on online store,Option1 value,SKU,Inventory tracker,"
    "Inventory quantity,Continue selling when out of stock,Product image URL,Variant image URL"
)
SHOPIFY_PRODUCTS = """
shirt,Shirt,TRUE,S,SH-S,shopify,0,deny,/front.jpg,/small.jpg
shirt,,,M,SH-M,shopify,4,deny,/back.jpg,
cap,Cap,TRUE,One,CAP,shopify,0,deny,/cap.jpg,
cap,,,,,,,,/cap2.jpg,
gift,Gift card,TRUE,One,GIFT,,0,deny,,
boot,Boot,TRUE,One,BOOT,shopify,-2,continue,,
hat,Hat,FALSE,S,HAT-S,shopify,5,deny,,
hat,,,M,HAT-M,shopify,5,deny,,
"""


@pytest.mark.parametrize(("header", "sku"), [(OLD_NAMES, "Variant SKU"), (NEW_NAMES, "SKU")])
def test_shopifys_products_by_handle_or_by_variant(write, tinyrec, url, header, sku):
    path = write(header + SHOPIFY_PRODUCTS)
    assert hidden(path) == ["cap", "hat"]
    assert hidden(path, item=sku) == ["SH-S", "CAP", "HAT-S", "HAT-M"]
    tinyrec("items", "load", path)
    assert (len(details(url)), details(url)["shirt"]) == (5, ("Shirt", "/front.jpg"))
    tinyrec("items", "load", path, "--replace", f"--columns=item={sku}")
    assert [details(url)[name] for name in ("SH-S", "SH-M")] == [
        ("Shirt", "/small.jpg"),
        ("Shirt", "/front.jpg"),
    ]


def test_shopifys_products_go_by_the_ids_that_its_orders_have(write, tinyrec, url):
    load(url, write(SHOPIFY_ORDERS.replace("MUG", "SH-S")))
    path = write(OLD_NAMES + SHOPIFY_PRODUCTS)
    tinyrec("items", "load", path)
    tinyrec("rules", "hide", "--file", path)
    assert json.loads(tinyrec("items", "show", "SH-S", "--json").stdout)["title"] == "Shirt"
    assert "by the list export" in tinyrec("rules", "list", "SH-S").stdout


def test_shopifys_orders_as_events_lack_its_tips_and_cancelled_orders(write, tinyrec):
    loaded = json.loads(tinyrec("events", "load", write(SHOPIFY_ORDERS), "--json").stdout)
    assert (loaded["bad"], loaded["left_out"]["cancelled or not paid"]) == ({}, 4)


def test_the_same_events_in_parquet_are_known_already(write, tinyrec):
    records = [samples.ga4(number, *event) for number, event in enumerate(VISIT)]
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), path := write(""))
    assert json.loads(tinyrec("events", "load", path, "--json").stdout)["added"] == 7
    write([record | {"event_timestamp": str(record["event_timestamp"])} for record in records])
    assert json.loads(tinyrec("events", "load", path, "--json").stdout)["added"] == 0


def test_woocommerces_variations_take_what_they_lack_from_their_parent(write, tinyrec, url):
    path = write(
        "ID,Type,SKU,Name,Published,In stock?,Categories,Images,Parent\n"
        "2,variation,,Tee - Red,1,0,,,tee\n"
        '1,variable,tee,Tee,1,1,"Tops > Tees, Red\\, blue","/w_9,h_9/a.jpg, /b.jpg",\n'
        "3,simple,cap,Cap,-1,1,,,\n"
        "4,simple,mug,Mug,1,backorder,,/m.jpg,\n"
    )
    assert hidden(path) == ["2", "cap"]
    tinyrec("items", "load", path)
    assert details(url)["2"] == ("Tee - Red", "/w_9,h_9/a.jpg")
    tinyrec("sales", "catalog", path)
    assert products(url)["2"].category == ("Red, blue", "Tops > Tees")


def test_woocommerces_products_link_to_their_pages_and_variations_to_their_parents(
    write, tinyrec, url
):
    header = "ID,Type,SKU,Name,In stock?,Images,Parent"
    rows = ["2,variation,tee-red,Red tee,1,,tee", "1,variable,tee,Tee,1,,"]
    rows += ["3,variable,,Cap,1,/cap.jpg,", "4,variation,cap-s,Small cap,1,,id:3"]
    rows += ["5,variation,stray,Of a product that is not in the file,1,,gone"]
    tinyrec("items", "load", write("\n".join([header, *rows, ""])))
    links = {item: one.link for item, one in products(url).items() if one.title}
    assert links == {
        "tee": "/?p=1",
        "tee-red": "/?p=1",
        "3": "/?p=3",
        "cap-s": "/?p=3",
        "stray": "",
    }
    assert products(url)["cap-s"].picture == "/cap.jpg"
    tinyrec("items", "load", write(f"{header},Permalink\n{rows[1]},/product/tee\n"))
    assert products(url)["tee"].link == "/product/tee"


def test_shopifys_note_attributes_give_the_visitor_of_every_line(write, tinyrec):
    path = write(
        "Name,Email,Created at,Lineitem quantity,Lineitem sku,Note Attributes\n"
        f'#1,,{NINE},1,MUG,"Gift: yes\n_tinyrec: v1\nWrap: red"\n'
        f"#1,,{NINE},1,TRAY,\n"
        f"#2,,{NINE},1,JUG,Gift: _tinyrec: v2\n"
    )
    tinyrec("events", "load", path, "--columns=visitor=Note Attributes")
    exported = map(json.loads, tinyrec("events", "export").stdout.splitlines())
    buyers = {line["itemid"]: line["userid"] for line in exported}
    assert buyers == {"MUG": "visitor:v1", "TRAY": "visitor:v1"}


FEEDS = {
    "RSS": """<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
<item><g:id>mug</g:id><title><![CDATA[Mug & co]]></title><link>/mug</link>
<g:shipping><g:title>Post</g:title></g:shipping>
<g:image_link>/m.jpg</g:image_link><g:availability>in stock</g:availability></item>
<item><g:id>tray</g:id><g:title>Tray</g:title><g:availability>out_of_stock</g:availability></item>
</channel></rss>""",
    "Atom": """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0">
<entry><g:id>mug</g:id><id>tag:x</id><title>Mug &amp; co</title><link href="/mug"/>
<g:image_link>/m.jpg</g:image_link><g:availability>preorder</g:availability></entry>
<entry><g:id>tray</g:id><title>Tray</title><g:availability>out of stock</g:availability></entry>
</feed>""",
    "TSV": "id\ttitle\tlink\timage link\tavailability\n"
    "mug\tMug & co\t/mug\t/m.jpg\tbackorder\ntray\tTray\t\t\tout of stock\n",
}


@pytest.mark.parametrize("form", FEEDS)
def test_a_merchant_feed(write, tinyrec, url, form):
    feed = FEEDS[form]
    path = write(feed if form == "TSV" else '<?xml version="1.0"?>' + feed.replace("\n", ""))
    assert "(Google Merchant feed)" in tinyrec("items", "load", path).stderr
    assert details(url) == {"mug": ("Mug & co", "/m.jpg"), "tray": ("Tray", "")}
    assert hidden(path) == ["tray"]


# A page, two views, a cart, an order that is sent twice, a refund of one mug, and a later order
# that is refunded whole.
VISIT = [
    ("page", None, {}),
    ("view", None, {"mug": 1}),
    ("view", None, {"tray": 1}),
    ("cart", None, {"mug": 1}),
    ("order", "T1", {"mug": 3, "tray": 1}),
    ("order", "T1", {"mug": 3, "tray": 1}),
    ("refund", "T1", {"mug": 1}),
    ("order", "T2", {"lamp": 2}),
    ("refund", "T2", {}),
]


@pytest.fixture(params=["ga4", "ga4 in parquet", "segment", "snowplow"])
def event_log(request, write):
    """The first 64 KiB have only pages."""
    make = getattr(samples, request.param.split()[0])
    records = [make(0, *VISIT[0])] * 700 + [make(n, *event) for n, event in enumerate(VISIT)]
    path = write("\n".join(records) if make is samples.snowplow else records)
    if "parquet" in request.param:
        pyarrow.parquet.write_table(pa.Table.from_pylist(records), path)
    return path


def test_a_log_of_events_gives_its_views_as_clicks(event_log):
    clicks, report = read(event_log, timezone="Asia/Tokyo")
    assert clicks == [("visitor:v1", "0", "mug", NINE + 1), ("visitor:v1", "0", "tray", NINE + 2)]
    assert report.bad == {}
    assert {one[2] for one in read(event_log, kind=Kind.PURCHASE)[0]} == {"lamp", "mug", "tray"}


def test_a_log_of_events_gives_each_purchase_once_less_its_refunds(event_log, url):
    for _ in range(2):
        assert load(url, event_log, max_bad=0).conflicts.count == 0
        assert sold(url) == {"mug": 2, "tray": 1}


def test_a_log_of_events_gives_events(event_log):
    files = EventFiles(GivenFiles([str(event_log)]), EventReader(meanings=meanings_of()))
    events = list(files.events())
    assert [event.type for event in events] == ["view", "view", "cart", *["order"] * 4]
    assert {event.visitorid for event in events} == {"v1"}
    lines = [(e.order_id, i.itemid, i.quantity, i.amount) for e in events[4:6] for i in e.items]
    assert lines == [("T1", "mug", 3, 7.5), ("T1", "tray", 1, 2.5), ("T1", "mug", -1, -2.5)]


def test_a_segment_table_has_its_products_in_one_cell(write, url):
    products = '"[{""product_id"":""mug"",""quantity"":2},{""sku"":""tray""}]"'
    header = "id,anonymous_id,received_at,event,event_text,order_id,products"
    path = write(f"{header}\nm1,v1,{WHEN},order_completed,Order Completed,T1,{products}\n")
    load(url, path, options={"timezone": "Asia/Tokyo"})
    assert net(url) == {(NINE, "mug"): 2, (NINE, "tray"): 1}


@pytest.mark.parametrize(
    ("name", "items", "with_pictures", "out_of_stock"),
    [
        ("shopify-products.csv", 25, 25, 3),
        ("woocommerce-products.csv", 24, 24, 1),  # it is hidden from the shop's pages
        ("merchant-feed.xml", 6, 6, 1),
    ],
)
def test_the_makers_own_samples(tinyrec, url, name, items, with_pictures, out_of_stock):
    if not (path := Path(os.environ.get("PUBLIC_DATA", "/nowhere"), "shop-exports", name)).exists():
        pytest.skip("PUBLIC_DATA has no shop-exports")
    tinyrec("items", "load", path, "--max-bad=0")
    pictures = [picture for _, picture in details(url).values() if picture.count("://") == 1]
    assert (len(details(url)), len(pictures)) == (items, with_pictures)
    assert len(hidden(path)) == out_of_stock
