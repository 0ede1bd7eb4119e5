"""Generations of rows, and the pointer to the live one."""
