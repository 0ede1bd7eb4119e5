"""A made-up Twitter stream. Some accounts are busy or famous, and most have few contacts."""

import json
import time
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from tinyrec_app.demo.products import AISLES

_IMAGES = r"images.example.com\/profile_images\/%(id)s\/a1b2c3d4_normal.jpg"
_BACKGROUND = r"static.example.com\/images\/themes\/theme1\/bg.png"

USER = (
    '{"id":%(id)s,"id_str":"%(id)s","name":"%(name)s","screen_name":"%(name)s",'
    '"location":"Nowhere","url":null,"description":%(description)s,"translator_type":"none",'
    '"protected":false,"verified":false,"followers_count":412,"friends_count":377,'
    '"listed_count":6,"favourites_count":5210,"statuses_count":10483,'
    '"created_at":"Sat Jun 09 10:11:12 +0000 2012","utc_offset":null,"time_zone":null,'
    '"geo_enabled":false,"lang":null,"contributors_enabled":false,"is_translator":false,'
    '"profile_background_color":"C0DEED",'
    rf'"profile_background_image_url":"http:\/\/{_BACKGROUND}",'
    rf'"profile_background_image_url_https":"https:\/\/{_BACKGROUND}",'
    '"profile_background_tile":false,"profile_link_color":"1DA1F2",'
    '"profile_sidebar_border_color":"C0DEED","profile_sidebar_fill_color":"DDEEF6",'
    '"profile_text_color":"333333","profile_use_background_image":true,'
    rf'"profile_image_url":"http:\/\/{_IMAGES}","profile_image_url_https":"https:\/\/{_IMAGES}",'
    r'"profile_banner_url":"https:\/\/images.example.com\/profile_banners\/%(id)s\/1500000000",'
    '"default_profile":true,"default_profile_image":false,"following":null,'
    '"follow_request_sent":null,"notifications":null}'
)

TWEET = (
    '{"created_at":"%(created_at)s","id":%(id)s,"id_str":"%(id)s","text":"%(text)s",'
    r'"source":"\u003ca href=\"https:\/\/app.example.com\" rel=\"nofollow\"\u003e'
    r'Example App\u003c\/a\u003e",'
    '"truncated":false,"in_reply_to_status_id":null,"in_reply_to_status_id_str":null,'
    '"in_reply_to_user_id":%(reply_to)s,"in_reply_to_user_id_str":%(reply_to_str)s,'
    '"in_reply_to_screen_name":null,"user":%(user)s,"geo":null,"coordinates":null,"place":null,'
    '"contributors":null,%(original)s"is_quote_status":false,"quote_count":0,"reply_count":0,'
    '"retweet_count":0,"favorite_count":0,"entities":{"hashtags":[%(hashtags)s],'
    r'"urls":[{"url":"https:\/\/example.com\/a1B2c3D4e5",'
    r'"expanded_url":"https:\/\/shop.example.com\/products\/%(id)s",'
    r'"display_url":"shop.example.com\/products\/\u2026","indices":[83,106]}],'
    '"user_mentions":[],"symbols":[]},"favorited":false,"retweeted":false,'
    '"possibly_sensitive":false,"filter_level":"low","lang":"%(lang)s"}'
)

DELETE_NOTICE = (
    '{"delete":{"status":{"id":%(id)s,"id_str":"%(id)s","user_id":%(user)s,'
    '"user_id_str":"%(user)s"}}}\r\n'
)

FIRST_ACCOUNT = 15_000_001

_FIRST_SECOND = 1_741_910_400  # 2025-03-14
_TWITTER_EPOCH_MS = 1_288_834_974_657
_TWEETS_PER_SLICE = 10_000
_TWEETS_PER_SECOND = 10
_TWEETS_PER_ACCOUNT = 3
_KINDS = {"retweet": 0.42, "reply": 0.18, "plain": 0.4}
_LANGUAGES = {"en": 0.5, "ja": 0.14, "es": 0.11, "ar": 0.08, "pt": 0.07, "fr": 0.05, "de": 0.05}
_FAULTS = {"": 0.837, "notice": 0.1, "no hashtag": 0.05, "twice": 0.01, "cut": 0.002, "half": 0.001}
_WITH_A_FRIEND = 0.6
_SMALL_TALK = (
    "the a my our this that new old good great small light just really finally today again "
    "bought tried found love need want packed fixed tested compared weekend morning trip"
)
_WORDS = (
    *_SMALL_TALK.split(),
    *(name.replace("-", " ") for aisle in AISLES for name in aisle),
    *("café", "mañana", "おすすめ", "جميل", "😀", "haha", "hahaha", "ok\n", "&amp;"),
)
_ESCAPED = [json.dumps(word)[1:-1] for word in _WORDS]
_TOPICS = [name.replace("-", "") for aisle in AISLES for name in aisle]


def generate_stream(tweets: int, seed: int) -> Iterator[tuple[int, str]]:
    """Yield some lines at a time, and how many of the tweets they hold. A seed fixes the result."""
    random = np.random.default_rng(seed)
    accounts = max(2, tweets // _TWEETS_PER_ACCOUNT)
    for first in range(0, tweets, _TWEETS_PER_SLICE):
        count = min(_TWEETS_PER_SLICE, tweets - first)
        senders = (accounts * random.random(count) ** 2).astype(int)
        friends = (senders + random.geometric(0.3, count) - 1) % accounts
        famous = (accounts ** random.random(count)).astype(int) - 1
        others = np.where(random.random(count) < _WITH_A_FRIEND, friends, famous)
        kinds, languages, faults = (
            random.choice(list(shares), count, p=list(shares.values())).tolist()
            for shares in (_KINDS, _LANGUAGES, _FAULTS)
        )
        words = random.integers(len(_WORDS), size=(count, 22)).tolist()
        lengths = random.integers(6, 23, count).tolist()
        # Half of an account's hashtags are those of the accounts near it.
        near = senders[:, None] // 20 + random.geometric(0.4, (count, 4))
        anywhere = (accounts ** random.random((count, 4))).astype(int)
        topics = np.where(random.random((count, 4)) < 0.5, near, anywhere).tolist()
        hashtag_counts = random.geometric(0.5, count).tolist()
        lines = []
        for n, (sender, other) in enumerate(zip(senders.tolist(), others.tolist(), strict=True)):
            fault, text = faults[n], " ".join([_ESCAPED[w] for w in words[n][: lengths[n]]])
            hashtags = topics[n][: 0 if fault == "no hashtag" else hashtag_counts[n]]
            text += " \\ud83d" * (fault == "half")
            line = _line(first + n, kinds[n], sender, other, text, hashtags, languages[n])
            lines.append(_spoilt(line, fault, first + n, sender))
        yield count, "".join(lines)


def _line(
    number: int, kind: str, sender: int, other: int, text: str, topics: list[int], language: str
) -> str:
    hashtags = [_hashtag(topic, number) for topic in topics]
    text = " ".join([text, *(f"#{hashtag}" for hashtag in hashtags)])
    second = _FIRST_SECOND + number // _TWEETS_PER_SECOND
    fields = {
        "id": _tweet_id(number),
        "created_at": _date(second),
        "text": text,
        "reply_to": "null",
        "reply_to_str": "null",
        "user": _user(sender, second),
        "original": "",
        "hashtags": ",".join(f'{{"text":"{hashtag}","indices":[70,82]}}' for hashtag in hashtags),
        "lang": language,
    }
    if kind == "reply":
        fields["text"] = f"@{_screen_name(other)} {text}"
        fields["reply_to"] = FIRST_ACCOUNT + other
        fields["reply_to_str"] = f'"{FIRST_ACCOUNT + other}"'
    elif kind == "retweet":
        earlier = {"id": _tweet_id(number - 600), "created_at": _date(second - 60)}
        original = TWEET % (fields | earlier | {"user": _user(other, second)})
        fields["text"] = f"RT @{_screen_name(other)}: {text}"
        fields["original"] = f'"retweeted_status":{original},'
    return TWEET % fields + "\r\n"


def _spoilt(line: str, fault: str, number: int, sender: int) -> str:
    if fault == "notice":
        return (
            DELETE_NOTICE % {"id": _tweet_id(number - 900), "user": FIRST_ACCOUNT + sender} + line
        )
    if fault == "cut":
        return line[: len(line) // 2] + "\r\n"
    return line * 2 if fault == "twice" else line


def _user(account: int, second: int) -> str:
    """Each changes its description every hour, and one in seven has none."""
    likes = ", ".join(
        _ESCAPED[(account * k + second // 3600) % len(_WORDS)] for k in (3, 7, 11, 13)
    )
    description = f'"A made-up account that posts about: {likes}"' if account % 7 != 6 else "null"
    name = _screen_name(account)
    return USER % {"id": FIRST_ACCOUNT + account, "name": name, "description": description}


def _screen_name(account: int) -> str:
    return f"{_TOPICS[account % len(_TOPICS)]}_{account}"


def _hashtag(topic: int, number: int) -> str:
    round_, name = divmod(topic - 1, len(_TOPICS))
    hashtag = f"{_TOPICS[name]}{round_ or ''}"
    return hashtag if number % 3 else hashtag.title()


def _tweet_id(number: int) -> int:
    milliseconds = 1000 * _FIRST_SECOND + 1000 * number // _TWEETS_PER_SECOND
    return (milliseconds - _TWITTER_EPOCH_MS) << 22 | number % 4096


@lru_cache(maxsize=128)
def _date(second: int) -> str:
    return time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(second))
