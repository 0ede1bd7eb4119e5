"""Where data is kept: the database, the stores of generations, Redis and a shop's own tables."""
