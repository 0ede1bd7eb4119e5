"""The services' full names, for modules that start without loading the stubs."""

ITEM_SERVICE = "tinyrec.v1.RecallItem"
USER_SERVICE = "tinyrec.v1.RecallUser"
STRATEGY_SERVICE = "tinyrec.v1.RecallStrategy"
"""recall_user hosts it too."""
