import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "pytorch_fashion_mnist.py"


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *arguments])
    runpy.run_path(str(EXAMPLE), run_name="__main__")


@pytest.mark.skipif(not runpy.run_path(EXAMPLE)["DATA"].is_dir(), reason="no Fashion-MNIST here")
def test_the_example_prunes_and_learns(monkeypatch, capsys):
    run(monkeypatch, "--epochs", "2", "--save", "0.25", "--policy", "infobatch")
    output = capsys.readouterr().out
    assert re.search(r"epoch  2: 235 steps, 25\.0% saved", output)
    assert float(re.search(r"test accuracy: (.+)%", output)[1]) > 80


def test_the_example_names_a_missing_folder(monkeypatch, capsys):
    with pytest.raises(SystemExit, match="1"):
        run(monkeypatch, "--data", "nowhere")
    assert "nowhere" in capsys.readouterr().err
