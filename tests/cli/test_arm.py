"""The command built for ARM plans and saves exactly as this machine's does. `make test-arm`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from driver import BILLHOOK, heavy_tailed

pytestmark = pytest.mark.arm

POLICIES = sorted(Path(__file__).parents[2].glob("policies/*.lua"))
SAMPLES = 6000


def losses():
    rows = [
        f"{id_},{epoch},{loss},{id_ % 7},{int(loss < 1)}"
        for epoch, row in enumerate(heavy_tailed(3, SAMPLES), 1)
        for id_, loss in enumerate(row)
    ]
    Path("losses.csv").write_text("\n".join(["id,epoch,loss,label,correct", *rows]))
    return ["--losses=losses.csv", "--epochs=8", "--save=0.3", "--step-size=64"]


def rewards():
    random = np.random.default_rng(0)
    np.save("rewards.npy", np.float32(random.random((200, 8)) < random.random((200, 1))))
    return ["--rewards=rewards.npy", "--steps=30", "--step-size=16"]


def checkpoint(command, *flags):
    subprocess.run([*command, "replay", *flags, "--checkpoint=out"], check=True)
    return Path("out").read_bytes()


@pytest.mark.parametrize("script", POLICIES, ids=lambda script: script.stem)
def test_either_machine_resumes_the_others_run(script):
    arm, here = os.environ["BILLHOOK_ARM"].split(";"), [BILLHOOK]
    draws = script.stem in ("frontier", "greso", "mopps", "pools")
    flags = [script.stem, *(rewards() if draws else losses()), "--time-limit=300"]

    half = checkpoint(here, *flags, "--stop-after=4")
    assert checkpoint(arm, *flags, "--stop-after=4") == half
    Path("half").write_bytes(half)
    assert checkpoint(arm, *flags, "--resume=half") == checkpoint(here, *flags, "--resume=half")
