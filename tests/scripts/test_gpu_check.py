"""The check's verdicts, with a stand-in for its parts, and what it collects on a bare machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **environment):
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, text=True, capture_output=True
    )


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def check(tmp_path):
    def check(*parts, failing="none", gpus=2):
        write_program(tmp_path / "scripts/gpu-parts.sh", f'echo "ran $3"; test "$3" != {failing}')
        write_program(tmp_path / "build/tests/gpu/find_gpu", f"echo {gpus}")
        script = shutil.copy(ROOT / "scripts/gpu-check.sh", tmp_path / "scripts")
        result = run(script, "build", "kit", *parts, LOG="")
        ran = [line[4:] for line in result.stdout.splitlines() if line.startswith("ran ")]
        return result, ran

    return check


def test_a_failed_part_fails_the_check_and_the_rest_still_run(check, tmp_path):
    passed, everything = check()
    failed, ran = check(failing="kernels")
    assert (passed.returncode, failed.returncode) == (0, 1)
    assert ran == everything
    assert ran[-2:] == ["demo", "example"]
    assert (tmp_path / "build/gpu-check.log").read_text() == passed.stdout + failed.stdout


def test_named_parts_still_need_a_gpu(check):
    result, ran = check("demo", failing="gpu")
    assert (result.returncode, ran) == (1, ["build", "gpu", "demo"])


def test_nothing_runs_after_a_failed_build(check):
    result, ran = check(failing="build")
    assert (result.returncode, ran) == (1, ["build"])


def test_an_unknown_part_is_refused(check):
    result, ran = check("kernel")
    assert (result.returncode, ran) == (1, [])
    assert "kernel is none of" in result.stdout


def test_one_gpu_does_not_pass_for_several_ranks(check):
    result, ran = check(gpus=1)
    assert "nccl-ranks" not in ran
    assert "NOT CHECKED  nccl-ranks" in result.stdout
    assert check("nccl-ranks", gpus=1, failing="nccl-ranks")[0].returncode == 1


@pytest.mark.parametrize(
    ("line", "status"),
    [("all passed", 0), ("1 - gpu_example (Skipped)", 1), ("1: [  SKIPPED ] a_case", 1)],
)
def test_a_skipped_test_fails_its_part(tmp_path, line, status):
    write_program(tmp_path / "ctest", f"echo '{line}'")
    path = f"{tmp_path}:{os.environ['PATH']}"
    assert run("scripts/gpu-parts.sh", tmp_path, "kit", "kernels", PATH=path).returncode == status


def test_every_test_for_a_gpu_is_collected_on_a_bare_machine(tmp_path):
    def tests_of(result):
        assert result.returncode == 0, result.stdout + result.stderr
        return {line for line in result.stdout.splitlines() if "::" in line}

    for absent in ("datasets", "torchdata", "lightning", "ml_dtypes", "sklearn"):
        (tmp_path / f"{absent}.py").write_text(f"raise ModuleNotFoundError('{absent}')")
    options = {"PYTEST_ADDOPTS": "--collect-only", "PYTHON": sys.executable}
    bare = run(
        "scripts/gpu-parts.sh", tmp_path, "kit", "torch", PYTHONPATH=str(tmp_path), **options
    )
    whole = run(sys.executable, "-m", "pytest", "-m", "gpu", **options)
    assert tests_of(bare) == tests_of(whole)
