"""The limits that `recall.proto` states, for servers and clients alike."""

MAX_BATCH = 256
MAX_ID_BYTES = 128
MAX_DEGREE = 2**32 - 1
