"""The gRPC service of the lists that need only an item or a shop."""
