"""The ranks as Redis sorted sets: one server writes them, and all read them."""
