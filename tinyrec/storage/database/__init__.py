"""SQL connections, the tables, their migrations, and backups."""
