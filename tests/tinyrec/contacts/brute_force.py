"""The specification of /q2, the slow way."""

import json
import re
from collections import Counter, defaultdict
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from math import log

HEADER = "tinyrec,0000-0000-0000\n"
LANGUAGES = ["ar", "en", "fr", "in", "pt", "es", "tr", "ja"]


def _id(record, key="id"):
    values = [(record or {}).get(name) for name in (f"{key}_str", key)]
    return next((int(value) for value in values if value is not None), None)


def _hashtags(tweet):
    return [tag["text"].lower() for tag in (tweet.get("entities") or {}).get("hashtags") or []]


def _is_valid(tweet):
    return (
        isinstance(tweet, dict)
        and None not in (_id(tweet), _id(tweet.get("user")), tweet.get("created_at"))
        and tweet.get("text")
        and _hashtags(tweet)
        and tweet.get("lang") in LANGUAGES
    )


def _recency(tweet):
    return datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y"), _id(tweet)


def _mended(text):
    return re.sub("[\ud800-\udfff]", "\ufffd", text or "")


class BruteForce:
    def __init__(self, text, excluded=(), exclude_top=0):
        by_id = {}
        for line in text.split("\n"):
            try:
                tweet = json.loads(line)
            except ValueError:
                continue
            if _is_valid(tweet):
                by_id.setdefault(_id(tweet), tweet)
        self.tweets = sorted(by_id.values(), key=_recency)
        self.profiles, self.hashtags = {}, defaultdict(Counter)
        self.between = defaultdict(lambda: defaultdict(list))
        for tweet in self.tweets:
            sender, kind, other = _id(tweet["user"]), "reply", _id(tweet, "in_reply_to_user_id")
            if original := tweet.get("retweeted_status"):
                kind, other = "retweet", _id(original["user"])
                self.profiles[other] = original["user"]
            self.profiles[sender] = tweet["user"]
            self.hashtags[sender].update(_hashtags(tweet))
            for one, another in set() if other is None else {(sender, other), (other, sender)}:
                self.between[one][another].append((kind, tweet))
        uses = Counter(tag for tweet in self.tweets for tag in _hashtags(tweet))
        self.most_used = sorted(uses.items(), key=lambda use: (-use[1], use[0].encode()))
        self.excluded = {tag.lower() for tag in excluded} | set(dict(self.most_used[:exclude_top]))

    def contacts(self, user_id, type, phrase, hashtag):
        user, found = int(user_id), []
        for other, tweets in self.between.get(user, {}).items():
            asked = [tweet for kind, tweet in tweets if type in (kind, "both")]
            if not asked:
                continue
            kinds = Counter(kind for kind, _ in tweets)
            mine, theirs = self.hashtags[user], self.hashtags[other]
            shared = set() if other == user else (mine.keys() & theirs.keys()) - self.excluded
            same = sum(mine[tag] + theirs[tag] for tag in shared)
            texts = [_mended(tweet["text"]) for tweet in asked]
            phrases = sum(text.startswith(phrase, at) for text in texts for at in range(len(text)))
            hashtags = sum(_hashtags(tweet).count(hashtag.lower()) for tweet in asked)
            interaction = log(1 + 2 * kinds["reply"] + kinds["retweet"])
            interest = 1 + log(1 + same - 10) if same > 10 else 1
            keywords = 1 + log(phrases + hashtags + 1)
            exact = Decimal(interaction * interest * keywords)
            profile = self.profiles.get(other, {})
            found.append(
                {
                    "user_id": str(other),
                    "screen_name": _mended(profile.get("screen_name")),
                    "description": _mended(profile.get("description")),
                    "tweet": texts[-1],
                    "score": float(exact.quantize(Decimal("0.00001"), ROUND_HALF_UP)),
                    "interaction_score": interaction,
                    "hashtag_score": interest,
                    "keywords_score": keywords,
                    "replies": kinds["reply"],
                    "retweets": kinds["retweet"],
                    "same_tag_count": same,
                    "phrase_matches": phrases,
                    "hashtag_matches": hashtags,
                }
            )
        return sorted(found, key=lambda one: (one["score"], int(one["user_id"])), reverse=True)

    def q2(self, **query):
        if int(query["user_id"]) not in self.between:
            return f"{HEADER}INVALID".encode()
        lines = ["\t".join(list(one.values())[:4]) for one in self.contacts(**query)]
        return (HEADER + "\n".join(lines)).encode()
