"""Batch jobs: pure kernels over arrays, and the drivers that feed them."""
