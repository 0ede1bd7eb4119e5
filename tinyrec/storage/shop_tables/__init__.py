"""Follow a shop's own SQL table from a checkpoint, and catch the rows that commit late."""
