"""People: their histories, what a build learns from them, and their erasure."""
