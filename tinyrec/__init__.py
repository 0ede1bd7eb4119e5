"""What a shop knows, and what that stands on: its files, its storage and its servers."""
