"""The data sets that a store can hold. Each has generations of its own."""

from typing import NamedTuple

from hbase_schema import contacts, rows


class Dataset(NamedTuple):
    name: str
    format: int
    tables: tuple[str, ...]
    opaque_tables: tuple[str, ...]
    measure: str
    """The figure of a summary by which two builds' sizes compare."""
    figures: tuple[str, ...]
    """Those that a list of generations shows."""
    main_rows: str
    """What the rows of the first table are, for messages."""
    no_pairs: str
    """What it means that a build has no pairs."""


CLICK_DATA = Dataset(
    name=rows.CLICKS,
    format=rows.FORMAT,
    tables=(rows.ITEMS, rows.USERS),
    opaque_tables=(),
    measure="clicks",
    figures=("first_day", "last_day", "clicks", "users", "items", "pairs"),
    main_rows="items with a neighbour",
    no_pairs="no user clicked two items on one day within --window",
)
CONTACT_DATA = Dataset(
    name=contacts.CONTACTS,
    format=contacts.FORMAT,
    tables=(contacts.PAGES,),
    opaque_tables=(contacts.PAGES,),
    measure="tweets",
    figures=("tweets", "replies", "retweets", "users", "pairs"),
    main_rows="pages of contacts",
    no_pairs="no tweet is a reply or a retweet",
)
