"""Holds today's events to the logs in tests/data."""

import json
from pathlib import Path

CHANGING = {"time", "seconds", "version", "bytes", "message"}


def assert_within(old, new):
    if isinstance(old, dict):
        assert old.keys() <= new.keys()
        for name in old.keys() - CHANGING:
            assert_within(old[name], new[name])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert old == new


def assert_stored_fields_kept(log, events):
    lines = (Path(__file__).parents[1] / "data" / log).read_text().splitlines()
    assert_within([json.loads(line) for line in lines], events)
