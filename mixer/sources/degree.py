"""`degree`: the item's neighbours, and then those of the items that the user has clicked most."""

from mixer.request import STRANGER, Request
from mixer.source import ListedItem, Lookup, Source, Strategy, counted
from mixer.sources.popular import FILL
from protos.columns_pb2 import ColumnResult
from protos.recall_pb2 import ItemQuery, UserQuery
from tinyrec.ids import Item
from tinyrec.ranking.lists import DEGREE


def _min_degree(request: Request) -> int:
    """An explanation says how many items `min_degree` left out, so it needs the whole list."""
    return 0 if request.explain else request.min_degree


def _item_query(lookup: Lookup) -> ItemQuery:
    request = lookup.request
    return ItemQuery(
        itemid=request.itemid,
        shopid=request.shopid,
        min_degree=_min_degree(request),
        request_id=request.id,
    )


def _user_query(lookup: Lookup) -> UserQuery:
    request = lookup.request
    query = UserQuery(userid=request.userid, min_degree=_min_degree(request), request_id=request.id)
    query.explain = request.explain
    return query


def _chose_both(listed: ListedItem) -> str:
    return f"{counted(listed.item.degree or 0, 'visitor')} chose both it and {listed.origin}"


def _about_item(request: Request, result: ColumnResult) -> str:
    item = Item(request.shopid, request.itemid)
    if size := len(result.items.itemids):
        return f"Item {item} has only {counted(size, 'neighbour')}."
    return f"Item {item} is not in the last build, or was never clicked near another item."


def _about_user(request: Request, result: ColumnResult) -> str:
    if (size := len(result.items.itemids)) or result.made_from:
        return f"The items that user {request.userid} clicked have {counted(size, 'neighbour')}."
    if request.userid == STRANGER:
        return "A stranger has no clicks to go by."
    return f"User {request.userid} has no clicks in the last build."


STRATEGY = Strategy(
    name=DEGREE,
    title="Clicked together",
    description="What the same people clicked near the item, and then near the user's own items.",
    sources=(
        Source(
            name="item",
            title="By item",
            measure="people who clicked both",
            needs=lambda request: request.itemid,
            fetch=_item_query,
            reason=lambda listed: f"{_chose_both(listed)}.",
            origin=lambda request: request.item,
            why_short=_about_item,
        ),
        Source(
            name="user",
            title="By user",
            measure="people who clicked it with the user's items",
            needs=lambda request: request.userid,
            fetch=_user_query,
            reason=lambda listed: f"{_chose_both(listed)}, which you chose too.",
            why_short=_about_user,
        ),
    ),
    fill=FILL,
    parameters=("itemid", "userid", "min_degree"),
    needs_id=True,
    reads_user_row=True,
    built_with=(DEGREE,),
)
