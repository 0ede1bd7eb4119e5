"""`bought_together`: what completes the order, beside one item or a whole cart."""

from functools import partial

from mixer import learned_lists
from mixer.source import Source, Strategy, counted, item_query
from mixer.sources.popular import FILL
from tinyrec.ranking.lists import BOUGHT_TOGETHER

STRATEGY = Strategy(
    name=BOUGHT_TOGETHER,
    title="Bought together",
    description="What completes an order that has the item, or the cart.",
    sources=(
        Source(
            name=BOUGHT_TOGETHER,
            title="Bought together",
            measure="shared orders, beyond chance",
            needs=lambda request: request.itemid and not request.cart,
            fetch=partial(item_query, BOUGHT_TOGETHER),
            reason=learned_lists.reason,
            origin=lambda request: request.item,
            why_short=lambda request, result: (
                f"In the last build, {request.item} was ordered with "
                f"{counted(len(result.items.itemids), 'other item')}."
            ),
        ),
        Source(
            name="cart",
            title="By the cart",
            measure="chance of being added",
            needs=lambda request: request.cart,
            fetch=partial(learned_lists.query_of, BOUGHT_TOGETHER),
            reason=learned_lists.reason,
            why_short=lambda _, result: (
                "In the last build, the cart's items were ordered with "
                f"{counted(len(result.items.itemids), 'other item')}."
                if result.items.itemids
                else "No item of the cart is in an order of the last build, beside another item."
            ),
            scores_are_chances=True,
            lists_repeat=False,
        ),
    ),
    fill=FILL,
    parameters=("itemid", "cart"),
    needs_id=True,
    built_with=(BOUGHT_TOGETHER,),
)
