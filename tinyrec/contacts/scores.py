"""A request for contacts, and the score that it gives each stored contact."""

from functools import lru_cache
from math import log
from typing import NamedTuple

from msgspec import Struct

from hbase_schema.contacts import CONTACT, FIELD, ID_DIGITS, ID_LIMIT, REPLY, RETWEET, TAG
from tinyrec.serving.arguments import Arguments, Text, invalid
from tinyrec.serving.http_site import MAX_URL_BYTES

_PLACES = 100_000
_SHARED_FOR_NOTHING = 10

PARAMETERS = tuple(
    Text(name, description, MAX_URL_BYTES, is_required=True)
    for name, description in {
        "user_id": "A whole number of 64 bits.",
        "type": "The tweets that are searched and shown: reply, retweet or both.",
        "phrase": "It is matched in its own letter case. Matches may overlap.",
        "hashtag": "It is matched whole, in any letter case. /q2 takes it without its #.",
    }.items()
)
_KINDS = {"reply": REPLY, "retweet": RETWEET, "both": b""}

Shown = list[bytes]
"""The contact's id, screen name and description, and the latest tweet of the kind asked for."""


class Score(NamedTuple):
    score: float
    """The product of the three parts, rounded half up to five places."""
    interaction_score: float
    hashtag_score: float
    keywords_score: float
    replies: int
    retweets: int
    same_tag_count: int


@lru_cache(maxsize=1 << 14)
def score_of(counts: bytes, matches: int) -> Score:
    """`counts` is as a page holds it. Few contacts have counts that another has not."""
    replies, retweets, same_tag_count = [*map(int, counts.split()), 0][:3]
    interaction = log(1 + 2 * replies + retweets)
    hashtag = 1 + log(1 + max(same_tag_count - _SHARED_FOR_NOTHING, 0))
    keywords = 1 + log(matches + 1)
    rounded = int(interaction * hashtag * keywords * _PLACES + 0.5) / _PLACES
    return Score(rounded, interaction, hashtag, keywords, replies, retweets, same_tag_count)


def count_phrase(text: bytes, phrase: bytes) -> int:
    """Matches may overlap."""
    if phrase.find(phrase[0], 1) < 0:  # no second match can start inside one
        return text.count(phrase)
    count, found = 0, text.find(phrase)
    while found >= 0:
        count, found = count + 1, text.find(phrase, found + 1)
    return count


class Query(Struct, frozen=True, gc=False):
    user: int
    kind: bytes
    """The mark of the tweets asked for, or nothing for both kinds."""
    phrase: bytes
    hashtag: bytes
    """In lower case."""

    @classmethod
    def parse(cls, arguments: Arguments) -> "Query":
        user, kind, phrase, hashtag = [parameter.of(arguments) for parameter in PARAMETERS]
        is_number = len(user) <= ID_DIGITS and user.isdecimal() and str(int(user)) == user
        if not is_number or int(user) >= ID_LIMIT:
            raise invalid("user_id must be a whole number of 64 bits, with no zero in front")
        if kind not in _KINDS:
            raise invalid("type must be reply, retweet or both")
        return cls(int(user), _KINDS[kind], phrase.encode(), hashtag.lower().encode())

    def with_bare_hashtag(self) -> "Query":
        """` #tent ` becomes `tent`."""
        if not (bare := self.hashtag.decode().strip().removeprefix("#").strip()):
            raise invalid("hashtag needs a word after its #")
        return Query(self.user, self.kind, self.phrase, bare.encode())


Match = tuple[float, Shown, Score, int, int]
"""It ends with the matches of the phrase and of the hashtag. A class would slow each request."""


def match_contacts(contacts: bytes, query: Query) -> list[Match]:
    """`contacts` holds only whole ones. One with no tweet of the kind scores 0 and is left out."""
    kind, phrase, hashtag = query.kind, query.phrase, TAG + query.hashtag + TAG
    matches = []
    for contact in contacts.split(CONTACT)[1:]:
        shown = contact.split(FIELD, 4)
        tweets = shown.pop()
        if kind:
            tweets = b"".join([tweet for tweet in tweets.split(FIELD) if tweet[:1] == kind])
            if not tweets:
                continue
        texts = tweets.split(TAG)[::2]  # each begins with a mark, or is the gap between two tags
        phrases = count_phrase(b"".join(texts), phrase) if tweets.count(phrase) else 0
        hashtags = tweets.count(hashtag)
        score = score_of(shown[3], phrases + hashtags)
        shown[3] = texts[0][1:]
        matches.append((score.score, shown, score, phrases, hashtags))
    return matches
