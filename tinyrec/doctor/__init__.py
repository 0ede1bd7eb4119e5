"""What `tinyrec doctor` checks: a file for each kind of dependency."""
