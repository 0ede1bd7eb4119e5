"""What is rising fastest: the items that more people chose lately than their past would suggest."""

from collections import defaultdict

import numpy as np

from hbase_schema.rows import SEPARATOR
from hbase_schema.strategies import MILLION, trending_key
from mapreduce.learning.sample import Events
from tinyrec.ranking.lists import DEEPEST_LIST
from tinyrec.ranking.pools import DAY
from tinyrec.ranking.sorting import number_pairs

_LONGEST_PERIOD = 7 * DAY
_PERIODS_BEFORE = 4
_FEWEST_PEOPLE = 3


def trending_rows(events: Events, ids: list[str]) -> dict[bytes, bytes]:
    """By key. A score is (people - expected) / sqrt(expected + 1), over the last period.

    What is expected is the item's share of the periods before, so a busy week lifts no item.
    """
    if 2 * events.is_purchase.sum() < len(events.time):  # purchases may reach further back
        events = events.take(events.time >= events.time[~events.is_purchase].min())
    age = events.time.max() - events.time
    period = age // min(_LONGEST_PERIOD, age.max() // (_PERIODS_BEFORE + 1) + 1)
    events, period = events.take(kept := period <= _PERIODS_BEFORE), period[kept]
    firsts = number_pairs(events.user * (_PERIODS_BEFORE + 1) + period, events.item)[1]
    item, is_last = events.item[firsts], period[firsts] == 0
    now, before = (np.bincount(item[some], minlength=len(ids)) for some in (is_last, ~is_last))
    expected = before * now.sum() / max(before.sum(), 1)
    scores = (MILLION * (now - expected) / np.sqrt(expected + 1)).astype(np.int64)
    rising = np.flatnonzero((scores > 0) & (now >= _FEWEST_PEOPLE)).tolist()
    rows = defaultdict[str, list[str]](list)
    for number in sorted(rising, key=lambda number: (-scores[number], ids[number])):
        for shop in "", ids[number].partition(SEPARATOR)[0]:
            rows[shop].append(f"{scores[number]}{SEPARATOR}{ids[number]}{SEPARATOR}")
    return {trending_key(shop): "".join(row[:DEEPEST_LIST]).encode() for shop, row in rows.items()}
