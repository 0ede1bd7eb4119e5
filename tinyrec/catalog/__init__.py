"""The title, picture and link of each item, for `details=true`."""
