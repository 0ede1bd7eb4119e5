"""A client for tinyrec. The shapes of its requests and replies are in `tinyrec_client.types`."""

from tinyrec_client.client import Client, item_key
from tinyrec_client.errors import TinyrecError
from tinyrec_client.events import Batching

__all__ = ["Batching", "Client", "TinyrecError", "item_key"]
