"""A list for every customer, written to a file with no server."""
