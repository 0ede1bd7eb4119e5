"""The gRPC contract, `tinyrec.v1`. `scripts/protos` writes the stubs."""
