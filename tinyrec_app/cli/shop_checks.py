"""The check of a file's shops, for the commands that hide items or load their details."""

from tinyrec.readers.items import NamedShops, ShopCheck
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.output import note
from tinyrec_app.known_shops import stand_for_every_shop


def shop_check(store_url: str, database_url: str, new_shops: bool) -> ShopCheck:
    def check(shops: NamedShops) -> bool:
        if new_shops:
            return False
        if is_every := stand_for_every_shop(open_store(store_url), parse_url(database_url), shops):
            note("The data has no shops, so the file's one store stands for every shop.")
        return is_every

    return check
