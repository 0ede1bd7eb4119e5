"""Puts the parts together. The command line, HTTP and gRPC are public; Python modules are not."""
