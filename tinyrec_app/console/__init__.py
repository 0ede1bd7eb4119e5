"""The pages that people look at, and the admin routes that only they need."""
