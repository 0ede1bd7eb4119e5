"""What `tinyrec serve` runs: the parent process, and each server in a child."""
