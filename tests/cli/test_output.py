"""Where results go, and what a failure leaves behind."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from driver import BILLHOOK, heavy_tailed, refusal, run, saved, script

PLAN = ["plan", "random", "--losses=losses.npy"]
REPLAY = ["replay", "random", "--losses=losses.npy", "--epochs=3"]
RESULT = Path("result")


@pytest.fixture(autouse=True)
def _losses(_own_folder):
    saved(heavy_tailed(5000))


def assert_untouched():
    assert RESULT.read_text() == "earlier"
    assert list(Path().glob("result*")) == [RESULT]


@pytest.mark.parametrize("command", [PLAN, ["policies"]])
def test_a_file_gets_what_standard_output_would(command):
    assert run(*command, "-o", RESULT, umask=0o027).stdout == ""
    assert RESULT.read_text() == run(*command).stdout == run(*command, "-o", "-").stdout
    assert RESULT.stat().st_mode & 0o777 == 0o640


def test_a_replaced_file_keeps_its_mode_and_links():
    RESULT.write_text("earlier")
    RESULT.chmod(0o604)
    Path("link").symlink_to(RESULT)
    run(*REPLAY, "-o", "link")
    assert len(RESULT.read_text().splitlines()) == 3
    assert RESULT.stat().st_mode & 0o777 == 0o604
    assert Path("link").is_symlink()


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo(RESULT)
    with os.fdopen(os.open(RESULT, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        run("policies", "-o", RESULT)
        assert pipe.read() == run("policies").stdout


def test_naming_standard_output_keeps_what_it_already_holds():
    RESULT.write_text("earlier")
    with RESULT.open("a") as log:
        run("policies", "-o", RESULT, stdout=log)
    assert RESULT.read_text() == "earlier" + run("policies").stdout


def test_a_failed_run_writes_no_file_and_destroys_none():
    policy = script("assert(ctx.epoch < 3) return ctx:all()")
    command = ["replay", policy, "--losses=losses.npy", "--epochs=5", "-o", RESULT]
    refusal(*command)
    assert not list(Path().glob("result*"))
    RESULT.write_text("earlier")
    refusal(*command)
    assert_untouched()


@pytest.mark.parametrize("command", [PLAN, REPLAY, ["policies"]])
def test_running_out_of_room_destroys_no_file(command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    RESULT.write_text("earlier")
    result = run(*command, "-o", RESULT, status=1, preexec_fn=limit_files)
    assert result.stderr == "billhook: cannot write result: File too large\n"
    assert_untouched()


def test_an_interrupted_run_destroys_no_file():
    RESULT.write_text("earlier")
    command = [BILLHOOK, *REPLAY, f"--epochs={10**9}", "--set=ratio=0.9", "--step-size=1000"]
    with subprocess.Popen([*command, "-o", RESULT], stderr=subprocess.PIPE) as process:
        warning = process.stderr.readline()  # of a filled plan, so the run is under way
        process.terminate()
    assert b"warning" in warning
    assert process.returncode == -signal.SIGTERM
    assert_untouched()


@pytest.mark.parametrize("command", [PLAN, REPLAY, ["policies"], ["--help"]])
def test_a_closed_pipe_is_a_failure(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        result = run(*command, stdout=pipe, status=1)
    assert result.stderr == "billhook: cannot write standard output: Broken pipe\n"


@pytest.mark.parametrize("command", [PLAN, REPLAY, ["policies"], ["--version"]])
def test_a_full_disk_is_a_failure(command):
    with Path("/dev/full").open("w") as full:
        assert "No space left on device" in run(*command, stdout=full, status=1).stderr


def test_a_place_that_cannot_be_written():
    assert "cannot write absent/result: No such file" in refusal(*PLAN, "-o", "absent/result")
    assert "cannot write .: Is a directory" in refusal(*PLAN, "-o", ".")


@pytest.mark.parametrize("flag", ["-o", "--checkpoint", "--events"])
@pytest.mark.parametrize("victim", ["losses.npy", "policy.lua"])
def test_an_input_is_never_written_over(flag, victim):
    command = ["replay", script("return ctx:all()"), "--losses=losses.npy", "--epochs=1"]
    before = Path(victim).read_bytes()
    assert f"./{victim} is an input" in refusal(*command, flag, f"./{victim}")
    assert Path(victim).read_bytes() == before
