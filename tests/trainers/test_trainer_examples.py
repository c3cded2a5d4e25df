"""Every example, in a small form. The two that fine-tune use the real distilgpt2."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import billhook
import pytest
from accelerate.state import AcceleratorState, GradientState

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "trainers"


@pytest.fixture
def run(monkeypatch, capsys):
    """In this process, which has imported the libraries already."""

    def run(name, *arguments):
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return figures(capsys.readouterr().out)

    yield run
    AcceleratorState._reset_state(reset_partial_state=True)


def figures(output):
    [line] = re.findall(r"(?:accuracy|held-out loss) .*, saved .*", output)
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


@pytest.mark.parametrize("name", ["accelerate_loop.py", "lightning_module.py", "compat_loop.py"])
def test_digits(run, name):
    accuracy, saved = run(name, "--epochs", 8)  # auto rests little while the loss falls fast
    assert accuracy > 0.8
    assert saved > 0.1


def test_compat_under_torchrun():
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    done = subprocess.run(
        [*torchrun, EXAMPLES / "compat_loop.py", "--epochs=4"],
        env={**os.environ, "PYTHONPATH": str(Path(billhook.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "PruningWarning" not in done.stderr
    accuracy, saved = figures(done.stdout)
    assert accuracy > 0.8
    assert saved > 0.1


@pytest.mark.parametrize(
    "command", [["transformers_trainer.py", "--epochs=3"], ["one_pass.py"]], ids=lambda c: c[0]
)
def test_distilgpt2(run, command):
    before, after, saved = run(*command, "--blocks=15", "--length=12")
    assert after < before
    assert saved > 0
