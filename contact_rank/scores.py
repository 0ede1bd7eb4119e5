"""The score of a contact, and its three parts."""

from functools import lru_cache
from math import log
from typing import NamedTuple

_PLACES = 100_000
_SHARED_FOR_NOTHING = 10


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
