"""What any server needs: processes, a cache, errors and metrics."""
