"""The mixer: from a request to a list of items. `pipeline.py` shows the order of the work."""
