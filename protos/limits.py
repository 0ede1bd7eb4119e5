"""The limits that `recall.proto` states, for servers and clients alike."""

MAX_BATCH = 256
MAX_ID_BYTES = 128
MAX_DEGREE = 2**32 - 1

STORE_HEALTH = "store"
"""The name under which the health service says whether the store can be read."""
