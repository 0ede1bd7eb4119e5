"""The two ways to write a ranked list of contacts."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from contact_rank.matching import Match


class Form(NamedTuple):
    write: Callable[[Match], bytes]
    separator: bytes


def _line(match: Match) -> bytes:
    return b"\t".join(match[1])


def _object(match: Match) -> bytes:
    _, shown, score, phrases, hashtags = match
    user_id, screen_name, description, tweet = map(bytes.decode, shown)
    return msgspec.json.encode(
        {
            "user_id": user_id,
            "screen_name": screen_name,
            "description": description,
            "tweet": tweet,
            **score._asdict(),
            "phrase_matches": phrases,
            "hashtag_matches": hashtags,
        }
    )


LINES, OBJECTS = Form(_line, b"\n"), Form(_object, b",")
