"""Runs the billhook command in the current folder, and reads what it writes."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

BILLHOOK = Path(os.environ.get("BILLHOOK", Path(__file__).parents[2] / "build/billhook")).resolve()

# A policy body that makes each score visible, as its weight. A missing one shows as 1.
SHOW_SCORES = "return ctx:all():weigh(ctx.score:fill(1))"


class Plan(NamedTuple):
    ids: np.ndarray
    weights: np.ndarray


def run(*words, status=0, **options):
    options.setdefault("stdout", subprocess.PIPE)
    command = [BILLHOOK, *map(str, words)]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def refusal(*words, status=1):
    """The message of a command that must fail and print no results."""
    result = run(*words, status=status)
    assert result.stdout == ""
    assert result.stderr.startswith("billhook: ")
    return result.stderr


def heavy_tailed(*shape, seed=0):
    """Losses over many orders of magnitude, a few of them exactly zero."""
    margins = np.random.default_rng(seed).normal(5, 6, shape).astype(np.float32)
    return np.log(1 + np.exp(-margins))


def saved(losses):
    np.save("losses.npy", losses)
    return "losses.npy"


def script(body, params=""):
    """Writes a policy whose plan function has this body, on line 3."""
    Path("policy.lua").write_text(
        f"local policy = {{ params = {{ {params} }} }}\n"
        f"function policy.plan(ctx, p)\n{body}\nend\nreturn policy\n"
    )
    return "policy.lua"


def parse_plan(text):
    header, *lines = text.splitlines()
    assert header == "id,weight"
    ids, weights = zip(*(line.split(",") for line in lines), strict=True)
    return Plan(np.array(ids, np.int64), np.array(weights, np.float32))


def settings(params):
    return [f"--set={name}={value}" for name, value in params.items()]


def plan(policy, losses, *flags, **params):
    result = run("plan", policy, "--losses", saved(losses), *flags, *settings(params))
    return parse_plan(result.stdout)


def replay(policy, losses, epochs, *flags, **params):
    """The JSON lines, and the plans that were dumped."""
    shutil.rmtree("plans", ignore_errors=True)
    words = ["--losses", saved(losses), "--epochs", epochs, "--dump", "plans", *settings(params)]
    lines = list(map(json.loads, run("replay", policy, *words, *flags).stdout.splitlines()))
    assert len(list(Path("plans").iterdir())) == len(lines)
    dumps = [Path(f"plans/epoch-{line['epoch']}.csv") for line in lines]
    return lines, [parse_plan(dump.read_text()) for dump in dumps]
