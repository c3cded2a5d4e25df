"""The inspect command on a weight pruner's files."""

import json
import re
from pathlib import Path

from driver import refusal, run

STORED = Path(__file__).parents[1] / "data" / "weights-v1"


def rows(suffix):
    printed = run("inspect", STORED.with_suffix(suffix)).stdout
    return [tuple(re.split(" {2,}", row)) for row in printed.splitlines()]


def test_a_mask():
    assert rows(".mask") == [
        ("kind", "mask"),
        ("weights", "2200"),
        ("remaining", "984"),
        ("remaining share", "44.7%"),
        ("mask digest", "78ba6ff62b757767"),
        ("format", "1"),
        ("bytes", "466"),
        ("tensor", "conv.weight [7,3,5]: 52 of 105 remain"),
        ("tensor", "fc.weight [50,41]: 931 of 2050 remain"),
        ("tensor", "head.weight [9,5]: 1 of 45 remain"),
    ]


def test_a_checkpoint():
    assert {("final share", "20.0%"), ("round", "2"), *rows(".mask")[1:5]} <= set(rows(".rounds"))
    described = json.loads(run("inspect", "--json", STORED.with_suffix(".rounds")).stdout)
    assert described["metrics"] == [1, 0.875, None]
    assert "ctx.snapshot" in described["source"]


def test_a_mask_that_is_cut_short():
    Path("task.mask").write_bytes(STORED.with_suffix(".mask").read_bytes()[:-1])
    assert "task.mask is cut short" in refusal("inspect", "task.mask")
