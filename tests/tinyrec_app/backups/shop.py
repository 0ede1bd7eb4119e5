"""A shop that has some of everything that a backup must hold, and the answers of its server."""

import hmac
from contextlib import contextmanager
from pathlib import Path

from mixer.sources import STRATEGIES
from tests.logs import MIDNIGHT
from tests.mixer.strategies.shops import DAY, themed_shop, write_events, write_themed_items
from tests.processes import Client, eventually, run, serving
from tests.tinyrec.contacts.streams import tweet, write_stream
from tests.tinyrec.sales.brute_force import Sale
from tests.tinyrec.sales.shops import opened, write_sales
from tinyrec.readers.progress import Unwatched
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.backups.backup import back_up
from tinyrec_app.backups.restore import restore
from tinyrec_app.backups.shop_data import ShopData
from tinyrec_app.servers.credentials import SecretFiles

RELEASED = Path(__file__).with_name("released")
VERSION_1 = RELEASED / "version-1/backup.zip"
SETTINGS = '[serve]\nallow-origin = ["https://shop.example"]\n'

_NOW = MIDNIGHT + 41 * DAY
_ABOUT = {"shopid": "s", "itemid": "tent0", "userid": "u5", "explain": "true", "limit": 4}
_ONLY_BY_USER = {"userid": "u5", "explain": "true", "limit": 4}


def database_in(folder):
    return f"sqlite:///{folder}/tinyrec-data/state.db"


def store_in(folder):
    return f"sqlite:///{folder}/tinyrec-data/store.db"


@contextmanager
def shop_in(folder, store=None):
    with opened(database_in(folder)) as database:
        yield ShopData(
            database=database,
            store=open_store(store or store_in(folder)),
            secrets=SecretFiles(folder=folder / "tinyrec-data").paths,
            settings=folder / "tinyrec.toml",
        )


def restore_into(folder, file=VERSION_1, progress=None, store=None):
    with shop_in(folder, store) as shop:
        return restore(file, shop, progress or Unwatched(), print)


def back_up_from(folder, file, progress=None, store=None):
    with shop_in(folder, store) as shop:
        return back_up(shop, file, progress or Unwatched())


def make_shop(folder, people):
    (folder / "tinyrec.toml").write_text(SETTINGS)
    log = themed_shop(seed=3, people=people)
    bought = [one for one in log if one.event == "buy"]
    sales = [
        Sale(id=str(n), shop="s", item=one.item, time=_NOW - 60 * n, quantity=1)
        for n, one in enumerate(bought[:200], 1)
    ]
    run(folder, "items", "load", write_themed_items(folder / "items.csv"))
    run(folder, "sales", "load", write_sales(folder / "sales.csv", sales))
    run(folder, "build", write_events(folder / "log", log))
    run(folder, "contacts", "build", write_stream(folder / "tweets", [tweet(5, 1, "a b", reply=2)]))
    run(folder, "rules", "hide", "s:tent5")
    run(folder, "people", "forget", "u1")


def served(folder, *options):
    return serving(folder, "--deadline=20", "--rebuild-every=never", f"--now={_NOW}", *options)


def answers(server, strategies=tuple(STRATEGIES)):
    shop = server.shop
    eventually(lambda: shop.get("/readyz")[0] == 200)
    found = {name: shop.recommend(strategy=name, **_ABOUT) for name in strategies}
    found["forgotten"] = shop.recommend(userid="u1")
    found["contacts"] = shop.get("/api/v1/contacts?hashtag=x&phrase=a+b&type=reply&user_id=2")[1]
    return found


def list_on_page(server, key):
    """What a customer's page gets, whose token was signed with `key`."""
    token = hmac.new(key.encode(), b"u5", "sha256").hexdigest()
    return Client(server.address).recommend(user_token=token, **_ONLY_BY_USER)["items"]
