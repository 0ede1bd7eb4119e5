"""The shapes that a file can have. Each gives batches of the columns that are asked for."""
