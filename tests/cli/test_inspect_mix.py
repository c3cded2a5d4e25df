"""The inspect command on a mixer's checkpoint."""

import json
import re
from pathlib import Path

from driver import run

STORED = Path(__file__).parents[1] / "data" / "v1.mix"


def test_text():
    rows = [re.split(" {2,}", row) for row in run("inspect", STORED).stdout.splitlines()]
    assert {"kind": "mix", "step": "19", "progress": "31.7%"}.items() <= dict(rows).items()
    assert [value for label, value in rows if label == "source"] == [
        "books: weight 1, drop, 4 batches taken",
        "code: weight 1, drop, 3 batches taken",
        "web: weight 3, cycle, 12 batches taken",
    ]


def test_json_and_script():
    described = json.loads(run("inspect", STORED, "--json").stdout)
    assert [source["length"] for source in described["sources"]] == [9, None, 5]
    assert "function policy.weights" in run("inspect", STORED, "--source").stdout
