"""Put each user's parts in order, end to end, and cut them into pages."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hbase_schema.contacts import ID_DIGITS, PAGE_BYTES, PAGE_DIGITS, PAGES
from hbase_schema.rows import SEPARATOR
from mapreduce.arrays import encode_in_order, offsets_of, slices_within
from mapreduce.contacts.block_files import Inbox
from mapreduce.contacts.channels import CARD_TIME, PARTS, REPEATS, buckets_of_ids
from mapreduce.contacts.repeats import are_first
from mapreduce.packed_rows import Sink, opaque_rows, row_keys
from tinyrec.ranking.sorting import Ints, changes, order_by, ranges, run_bounds, ties

_SEPARATOR = pa.scalar(SEPARATOR)


def write_pages(inbox: Inbox, sink: Sink) -> None:
    """Where every page starts is known from the lengths, before any text is fetched."""
    rows, user = _in_order(inbox)
    if not len(rows):
        return
    part_starts = np.append(0, np.cumsum(inbox.text_lengths(PARTS)[rows]))
    bounds = run_bounds(user)
    user_starts = part_starts[bounds]
    counts = -(-np.diff(user_starts) // PAGE_BYTES)
    numbers = ranges(np.zeros_like(counts), counts)
    starts = np.append(np.repeat(user_starts[:-1], counts) + numbers * PAGE_BYTES, user_starts[-1])
    keys = page_keys(np.repeat(user[bounds[:-1]], counts), numbers)

    for some in slices_within(np.diff(starts), inbox.block_bytes):
        cuts = starts[some.start : some.stop + 1]
        first = part_starts.searchsorted(cuts[0], "right") - 1
        stop = part_starts.searchsorted(cuts[-1])
        texts = inbox.texts(PARTS, rows[first:stop])
        cuts = cuts - part_starts[first] + offsets_of(texts)[0]
        for batch in opaque_rows(PAGES, keys[some], texts.buffers()[2], cuts):
            sink(batch)


def page_keys(users: Ints, pages: Ints) -> pa.Array:
    """`page_key`, for many."""
    user, page = (
        pc.ascii_lpad(pc.cast(numbers, pa.string()), width, "0")
        for numbers, width in ((users, ID_DIGITS), (pages, PAGE_DIGITS))
    )
    return row_keys(buckets_of_ids(users), pc.binary_join_element_wise(user, page, _SEPARATOR))


def _in_order(inbox: Inbox) -> tuple[Ints, Ints]:
    """The rows of the parts that count, in the pages' order, and the user of each."""
    user, contact, place, time, tweet_id = inbox.columns(
        PARTS, "user", "contact", "place", "time", "id"
    )
    owner, users = encode_in_order(pa.array(user))
    by_key = np.argsort(order_by(buckets_of_ids(users.to_numpy())))[owner]
    other, contacts = encode_in_order(pa.array(contact))
    section = np.minimum(CARD_TIME - time, 2)  # the card, the shared hashtags, the tweets
    keys = by_key, len(contacts) - other, section
    rows = order_by(*keys)
    rows = rows[are_first(place, *inbox.columns(REPEATS, "place"))[rows]]

    # Most pairs have one tweet, so the wide keys are sorted only for the rest.
    tied, run = ties(changes(*(key[rows] for key in keys)))
    among = rows[tied]
    rows[tied] = among[np.lexsort((~tweet_id[among], -time[among], run))]
    return rows, user[rows]
