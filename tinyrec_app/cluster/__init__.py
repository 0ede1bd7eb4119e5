"""Real Hadoop and HBase on one machine, from Maven artifacts."""
