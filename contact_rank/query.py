"""The four parameters of a request for contacts."""

from msgspec import Struct

from hbase_schema.contacts import ID_DIGITS, ID_LIMIT, REPLY, RETWEET
from serving.arguments import Arguments, invalid, text_argument
from serving.http_site import MAX_URL_BYTES

_NAMES = ("user_id", "type", "phrase", "hashtag")
_KINDS = {"reply": REPLY, "retweet": RETWEET, "both": b""}


class Query(Struct, frozen=True, gc=False):
    user: int
    kind: bytes
    """The mark of the tweets asked for, or nothing for both kinds."""
    phrase: bytes
    hashtag: bytes
    """In lower case."""

    @classmethod
    def parse(cls, arguments: Arguments) -> "Query":
        texts = [text_argument(arguments, name, MAX_URL_BYTES) for name in _NAMES]
        if not all(texts):
            raise invalid(f"{_NAMES[texts.index('')]} is missing")
        user, kind, phrase, hashtag = texts
        is_number = len(user) <= ID_DIGITS and user.isdecimal() and str(int(user)) == user
        if not is_number or int(user) >= ID_LIMIT:
            raise invalid("user_id must be a whole number of 64 bits, with no zero in front")
        if kind not in _KINDS:
            raise invalid("type must be reply, retweet or both")
        return cls(int(user), _KINDS[kind], phrase.encode(), hashtag.lower().encode())
