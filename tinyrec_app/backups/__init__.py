"""One file with all that is needed to serve again: its format, its making and its restoring."""
