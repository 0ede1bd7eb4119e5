"""Marks that leave some cases of a test to scripts/test-release, so that CI stays quick."""

import pytest


def on_release(*values, **details):
    return pytest.param(*values, marks=pytest.mark.release, **details)


def servers_on_release(fixture, quick, slow):
    """Of a fixture's kinds of store, every change is tested on the quick ones only."""
    marks = {name: [pytest.mark.servers] * (name != "sqlite") for name in [*quick, *slow]}
    for name in slow:
        marks[name].append(pytest.mark.release)
    cases = [pytest.param(name, marks=own) for name, own in marks.items()]
    return pytest.mark.parametrize(fixture, cases, indirect=True)
