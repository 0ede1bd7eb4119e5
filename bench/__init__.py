"""Speed and memory, as ratios to a peer in the same run. `README.md` has the figures."""
