"""Measure live traffic: the collector, the event log, the counts and the reports."""
