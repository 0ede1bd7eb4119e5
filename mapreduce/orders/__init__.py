"""The click job's item tables that come from purchases."""
