"""A past request, answered by the serving pipeline in this process."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from hbase_schema.rows import CLICKS, FORMAT
from mixer.parameters import parse_request
from mixer.pipeline import Mixer
from tinyrec.catalog.catalog import Catalog
from tinyrec.ids import Item
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.store import Store
from tinyrec_app.evaluation.rivals import Parameters
from tinyrec_app.own_recalls import TIMEOUT_SECONDS, own_recalls


async def _listed(mixer: Mixer, catalog: Catalog | None, parameters: Parameters) -> list[Item]:
    arguments: dict[str, list[bytes]] = {}
    for name, value in parameters:
        arguments.setdefault(name, []).append(value.encode())
    request = parse_request(arguments)
    # Today's stock must not filter the lists of the past.
    reply = await mixer.recommend(
        request, time.monotonic(), catalog if request.strategy.needs_catalog else None
    )
    return [Item(item.shopid, item.itemid) for item in reply.items]


def replayer(
    store: Store, catalog: Catalog | None
) -> Callable[[Parameters], Awaitable[list[Item]]]:
    """It gives the list for a request. Make it inside the running loop."""
    live = LiveGeneration(store, CLICKS, FORMAT).refresh()
    recalls = own_recalls(live, row_cache_bytes=256 << 20, list_cache_bytes=32 << 20)
    return partial(_listed, Mixer(recalls, TIMEOUT_SECONDS), catalog)
