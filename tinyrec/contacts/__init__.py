"""Contact recommendations: a user's stored contacts, scored for one query."""
