"""Tweets as Twitter writes them, and dense random streams of them."""

import json
import random
import time

START = 1_600_000_000
USERS = [0, 7, 9, 10, 15213, 15319, 2**53 + 1, 2**63, 2**64 - 1]
SILENT = 404
"""Is replied to, and never posts."""
HASHTAGS = ["cloud", "Cloud", "CLOUD", "aws", "zipcode", "İz", "i̇z", "iz", "ΟΔΟΣ", "οδος", "雲"]
WORDS = [
    "ha",
    "ha",
    "ha",
    "Ha",
    "a",
    " ",
    " ",
    "cloud",
    "\t",
    "\n",
    "😀",
    "\ud83d",
    "\\",
    "\0",
    "+",
]
PHRASES = ["haha", "a", "aha", "ha ha", "cloud", "😀", "\ufffd", "\n", "+", "never", "dc"]
KINDS = ["reply", "retweet", "both"]


def user(number, name=None, description="about"):
    name = name or f"user{number}"
    return {"id": number, "id_str": str(number), "screen_name": name, "description": description}


def tweet(number, sender, text="text", hashtags=("tag",), at=0, reply=None, retweet=None, **more):
    """`sender` and `retweet` are ids, or whole users."""

    def whole(someone):
        return someone if isinstance(someone, dict) else user(someone)

    record = {
        "created_at": date(at),
        "id": number,
        "id_str": str(number),
        "text": text,
        "in_reply_to_user_id": reply,
        "in_reply_to_user_id_str": None if reply is None else str(reply),
        "user": whole(sender),
        "entities": {"hashtags": [{"text": hashtag, "indices": [0, 1]} for hashtag in hashtags]},
        "lang": "en",
    }
    if retweet is not None:
        original = tweet(1, whole(retweet), "the original", ["cloud", "original"], at=10**7)
        record["retweeted_status"] = original
    return record | more


def date(at):
    return time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(START + at))


def as_text(records):
    """A record that is text already is written as it is."""
    return "".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records)


def write_stream(path, records):
    path.write_text(as_text(records))
    return path


def dense_stream(seed, tweets=300, users=USERS):
    """Few users, times and words, so that everything ties and overlaps."""
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices(WORDS, k=rng.randint(1, 8)))

    def someone():
        profile = user(rng.choice(users), f"name{rng.randrange(99)}", rng.choice([None, text()]))
        return profile | rng.choice([{}, {}, {"id": None}, {"id_str": None}, {"screen_name": None}])

    records = []
    ids = [n * rng.choice([1, 10**16]) for n in rng.choices(range(1, 1800), k=tweets // 4 + 1)]
    for _ in range(tweets):
        number = rng.choice(ids) if rng.random() < 0.2 else rng.randrange(2**64)
        contact = rng.choice([{}, {"reply": rng.choice([*users, SILENT])}, {"retweet": someone()}])
        hashtags = rng.choices(HASHTAGS, k=rng.choice([0, 1, 1, 2, 3, 6]))
        record = tweet(
            number, someone(), text(), hashtags, rng.choice([0, 1, 2, 86_400]), **contact
        )
        spoilt = rng.choice(
            [{"lang": "de"}, {"text": ""}, {"id": None}, {"in_reply_to_user_id": None}]
        )
        records.append(record | spoilt if rng.random() < 0.2 else record)
        if rng.random() < 0.1:
            records.append(rng.choice([{"delete": {"status": {"id": number}}}, '{"id": 1, "te']))
    return records


def queries(seed, count, users=USERS):
    rng = random.Random(seed)
    asked = [*users, SILENT, 12345]
    return [
        {
            "user_id": str(rng.choice(asked)),
            "type": rng.choice(KINDS),
            "phrase": rng.choice(PHRASES),
            "hashtag": rng.choice([*HASHTAGS, "clou", "original"]),
        }
        for _ in range(count)
    ]
