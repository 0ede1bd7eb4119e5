"""The gRPC service that lists the neighbours of a user's most clicked items."""
