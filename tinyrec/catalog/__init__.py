"""The shop's products: how they are stored and changed, and how a mixer filters and finds them."""
