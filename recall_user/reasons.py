"""Why a learned list has an item: its strongest direct link, or else what is true of it."""

import numpy as np

from hbase_schema.histories import Kind
from hbase_schema.learned import LINK_KINDS
from hbase_schema.rows import SEPARATOR
from protos.recall_pb2 import Reason
from tinyrec.ranking.model import Goal
from tinyrec.ranking.pools import Past, Pool

_DIRECT = {
    "orders": (Reason.BOUGHT_WITH, 2.0),
    "after": (Reason.CHOSEN_AFTER, 1.3),
    "before": (Reason.SAME_PEOPLE, 1.0),
    "people": (Reason.SAME_PEOPLE, 1.0),
    "text": (Reason.ALIKE, 0.6),
}
"""With a factor by which links of different kinds compare."""
_FACTORS = np.array([_DIRECT[kind][1] if kind in _DIRECT else 0 for kind in LINK_KINDS])
_ORDERS = LINK_KINDS.index("orders")
_OF_A_CART = np.eye(len(LINK_KINDS))[_ORDERS]


def reason_for(candidate: int, pool: Pool, past: Past, goal: Goal, ids: list[str]) -> Reason:
    if candidate < len(pool.own_places):
        return _about_own(pool, past, pool.own_places[candidate])
    links = pool.links[:, candidate] * np.sqrt(pool.lead_weights)[:, None]
    if not links.any():
        return Reason(kind=Reason.POPULAR)
    direct = links * (_OF_A_CART if goal is Goal.CART else _FACTORS)
    lead, link = divmod(int((direct if direct.any() else links).argmax()), len(LINK_KINDS))
    kind = _DIRECT[LINK_KINDS[link]][0] if direct.any() else Reason.RELATED
    if link == _ORDERS and pool.links[lead, candidate, link] & 1:
        kind = Reason.OFTEN_BOUGHT_WITH
    shopid, itemid = ids[pool.own.item[pool.leads[lead]]].split(SEPARATOR)
    return Reason(kind=kind, shopid=shopid, itemid=itemid)


def _about_own(pool: Pool, past: Past, own: int) -> Reason:
    if pool.own.is_bought[own]:
        return Reason(kind=Reason.BOUGHT)
    was_in_cart = Kind.CART in past.kind[pool.own.of_action == own]
    return Reason(kind=Reason.PUT_IN_CART if was_in_cart else Reason.VIEWED)
