"""The rows of contacts: all that an answer needs about one user, as bytes cut into pages.

    contact = CONTACT id FIELD screen_name FIELD description FIELD counts tweet+
    counts  = replies SPACE retweets [SPACE same_tag_count]
    tweet   = FIELD (REPLY | RETWEET) text (TAG hashtag TAG)+

Contacts go by id and tweets by time, both highest first. Hashtags are in lower case. The marks are
bytes that UTF-8 never has, so nothing is escaped, and no phrase can match across one.
"""

CONTACTS = "contacts"
"""The data set that the contact job builds."""

FORMAT = 1
"""Recorded with each generation. Any change to keys, marks or page size needs a new number."""

PAGES = "pages"
PAGE_BYTES = 256 << 10
"""Every page of a user but the last is this long, and may end anywhere."""

CONTACT, FIELD, REPLY, RETWEET, TAG = b"\xff", b"\xfe", b"\xfd", b"\xfc", b"\xfb"

ID_LIMIT = 1 << 64
ID_DIGITS, PAGE_DIGITS = 20, 6
SCRAMBLE = 0x9E3779B97F4A7C15
"""The top 16 bits of an id times this are its bucket, which spreads even consecutive ids."""


def page_key(user: int, page: int) -> bytes:
    """Keys sort by bucket, user and page."""
    bucket = (user * SCRAMBLE % ID_LIMIT) >> 48
    return b"%b%0*d\0%0*d" % (bucket.to_bytes(2), ID_DIGITS, user, PAGE_DIGITS, page)
