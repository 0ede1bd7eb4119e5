"""Failures of a job that are no fault of its input."""


class JobError(Exception):
    """A job could not finish. The message says why."""
