"""The data sets that a store can hold. Each has generations of its own."""

from typing import NamedTuple

from hbase_schema import contacts, rows


class Dataset(NamedTuple):
    name: str
    format: int
    tables: tuple[str, ...]
    is_opaque: bool
    measure: str
    """The figure of a summary by which two builds' sizes compare."""
    figures: tuple[str, ...]
    """Those that a list of generations shows."""


CLICK_DATA = Dataset(
    name=rows.CLICKS,
    format=rows.FORMAT,
    tables=(rows.ITEMS, rows.USERS),
    is_opaque=False,
    measure="clicks",
    figures=("first_day", "last_day", "clicks", "users", "items", "pairs"),
)
CONTACT_DATA = Dataset(
    name=contacts.CONTACTS,
    format=contacts.FORMAT,
    tables=(contacts.PAGES,),
    is_opaque=True,
    measure="tweets",
    figures=("tweets", "replies", "retweets", "users", "pairs"),
)
