"""examples/systematic.lua, the policy that is written as plain loops."""

from pathlib import Path

import numpy as np
import pytest
from driver import heavy_tailed, plan

POLICY = Path(__file__).parents[2] / "examples/systematic.lua"


@pytest.mark.parametrize("least", [0, 0.2])
def test_every_stretch_of_ids_gets_its_due_to_within_one_sample(least):
    losses = heavy_tailed(20000).astype(np.float64)
    losses[::50] = np.nan
    chances = np.fmin(least + (1 - least) * losses / np.nanmean(losses), 1)
    draws = [plan(POLICY, losses, "--seed", seed, least=least).ids for seed in (1, 2)]
    assert set(draws[0]) != set(draws[1])
    for ids in draws:
        drawn = np.bincount(ids, minlength=len(losses))
        assert drawn[chances == 1].all()
        assert np.ptp(np.cumsum(drawn - chances)) < 1 + 1e-6
