"""The user id under which a build knows a visitor who never signed in."""

from hashlib import blake2b

VISITOR_PREFIX = "visitor:"

_MAX_ID_BYTES = 128


def userid_of_visitor(visitorid: str) -> str:
    """A page chooses its own visitorid, so that must never be the id of a user."""
    if len((userid := VISITOR_PREFIX + visitorid).encode()) <= _MAX_ID_BYTES:
        return userid
    return VISITOR_PREFIX + blake2b(visitorid.encode(), digest_size=16).hexdigest()
