"""What may install packages, on a machine with no compiler and a stand-in for apt."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("target", "installs"),
    [("all", False), ("install", False), ("demo", True), ("test", True), ("test-python", True)],
)
def test_only_targets_for_developers_install(tmp_path, target, installs):
    for tool in ("bash", "env", "nproc", "realpath", "sort"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    for tool in ("apt-get", "sudo"):
        (tmp_path / tool).write_text(f'#!/bin/sh\necho "$@" >>"{tmp_path}/calls"\nexit 1\n')
        (tmp_path / tool).chmod(0o755)
    command = [shutil.which("make"), target]
    result = subprocess.run(command, cwd=ROOT, env={"PATH": tmp_path}, capture_output=True)
    assert result.returncode != 0
    assert b"cmake" in result.stdout + result.stderr
    assert (tmp_path / "calls").exists() == installs
