"""Replay a log offline, through the code that serves, and score the lists."""
