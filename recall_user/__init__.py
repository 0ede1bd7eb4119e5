"""The gRPC services of the lists that need a person, a visit or a cart."""
