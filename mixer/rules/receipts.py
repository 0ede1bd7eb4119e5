"""Receipts: request ids that prove that a person was given a reply in an experiment.

They are signed with the experiment's salt, which every mixer has and no page can read.
"""

import hmac
from hashlib import blake2b
from typing import NamedTuple

_LONGEST_REQUEST_ID = 100  # with its signature, it must fit in an event


class Person(NamedTuple):
    """Whom an experiment goes by."""

    id: str
    is_visitor: bool


def receipt(salt: str, person: Person, request_id: str) -> str:
    request_id = request_id[:_LONGEST_REQUEST_ID]
    signed = f"{person.is_visitor:d}{len(request_id)}:{request_id}{person.id}".encode()
    return f"{request_id}_{blake2b(signed, digest_size=12, key=salt.encode()).hexdigest()}"


def is_receipt(text: str, salt: str, person: Person) -> bool:
    right = receipt(salt, person, request_id=text.rpartition("_")[0])
    return hmac.compare_digest(right.encode(), text.encode())
