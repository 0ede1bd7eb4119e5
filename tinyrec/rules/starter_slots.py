"""The slots that `tinyrec slots init` makes: one for each page that every shop has."""

from tinyrec.ranking.lists import BOUGHT_TOGETHER, FOR_YOU
from tinyrec.rules.kinds import Slot

STARTER_SLOTS = (
    Slot("home", strategy=FOR_YOU, limit=8, fill=True),
    Slot("product", strategy=BOUGHT_TOGETHER, limit=4, fill=True),
    Slot("cart", strategy=BOUGHT_TOGETHER, limit=4, fill=True),
    Slot("category", strategy=FOR_YOU, limit=8, fill=True),
)
