"""What any job needs to run on Hadoop: its files, its script, and a runner."""
