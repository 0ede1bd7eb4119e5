"""Score stored contacts for a query, straight from the bytes of their pages."""

from contact_rank.query import Query
from contact_rank.scores import Score, count_phrase, score_of
from hbase_schema.contacts import CONTACT, FIELD, TAG

Shown = list[bytes]
"""The contact's id, screen name and description, and the latest tweet of the kind asked for."""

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
