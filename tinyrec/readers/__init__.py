"""Users' files to typed records, and the report of bad ones."""
