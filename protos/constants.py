"""The limits and service names that `recall.proto` states, for use without loading the stubs."""

MAX_BATCH = 256
MAX_MESSAGE_BYTES = 1 << 20
MAX_GIVEN_ITEMS = 1000
MAX_CANDIDATES = 3000
"""Those and their variants, which must fit in one message."""
MAX_ID_BYTES = 128
MAX_DEGREE = 2**32 - 1

STORE_HEALTH = "store"
"""The name under which the health service says whether the store can be read."""

ITEM_SERVICE = "tinyrec.v1.RecallItem"
USER_SERVICE = "tinyrec.v1.RecallUser"
STRATEGY_SERVICE = "tinyrec.v1.RecallStrategy"
"""recall_user hosts it too."""
