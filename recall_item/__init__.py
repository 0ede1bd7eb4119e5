"""The gRPC service that lists an item's neighbours."""
