"""What a build learns, in one process, from a bounded sample of the latest events."""
