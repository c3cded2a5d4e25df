"""Where results go, and what a failure leaves behind."""

import os
import resource
import signal
import struct
import subprocess
from itertools import combinations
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


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("flag", ["-o", "--checkpoint", "--events"])
@pytest.mark.parametrize("victim", ["losses.npy", "policy.lua", "run.ckpt"])
def test_an_input_is_never_written_over(flag, victim, link):
    command = ["replay", script("return ctx:all()"), "--losses=losses.npy", "--epochs=2"]
    run(*command, "--checkpoint=run.ckpt", "--stop-after=1")
    command += ["--resume=run.ckpt", flag, "other" if link else f"./{victim}"]
    if link:
        link(victim, "other")
    before = contents()
    if (flag, victim) == ("--checkpoint", "run.ckpt"):
        assert '"epoch": 2' in run(*command).stdout
    else:
        assert f"{command[-1]} is an input" in refusal(*command)
        assert contents() == before


@pytest.mark.parametrize("command", ["check", "policies", "inspect", "report"])
def test_an_operand_is_never_written_over(command):
    policy = script("return ctx:all()")
    assert "policy.lua is an input" in refusal(command, policy, "-o", policy)


def test_a_built_in_policy_is_no_file():
    Path("seta").touch()
    run("policies", "seta", "-o", "seta")
    assert Path("seta").read_text().startswith("seta: ")


@pytest.mark.parametrize("other", ["./result", "link"])
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("flags", [*combinations(["--output", "--checkpoint", "--events"], 2)])
def test_two_outputs_never_share_a_file(flags, exists, other):
    Path("link").symlink_to(RESULT)
    if exists:
        RESULT.write_text("earlier")
    before = contents()
    message = refusal(*REPLAY, flags[0], RESULT, flags[1], other)
    assert all(part in message for part in [*flags, "would both write"])
    assert contents() == before


def test_devices_may_be_shared():
    assert "saved" in run(*REPLAY, "-o", os.devnull, "--events", os.devnull).stderr


@pytest.mark.parametrize("flag", ["--losses", "--checkpoint"])
def test_redirected_standard_output_is_an_output(flag):
    RESULT.write_text("earlier")
    with RESULT.open("a") as file:
        assert "standard output" in run(*REPLAY, flag, RESULT, stdout=file, status=1).stderr
    assert_untouched()


@pytest.mark.parametrize("flag", ["--losses", "--resume", "-o", "--events"])
@pytest.mark.parametrize(
    ("writer", "victim"), [("--checkpoint=run", "run.partial"), ("--dump=.", "epoch-2.csv")]
)
def test_files_that_no_flag_names_count_as_outputs(flag, writer, victim):
    Path(victim).write_text("1\n2\n")
    before = contents()
    message = refusal(*REPLAY, writer, flag, victim)
    assert victim in message
    assert writer.split("=")[0] in message
    assert contents() == before


def test_a_dump_does_not_replace_a_new_checkpoint():
    words = [*REPLAY, "--dump=plans", "--checkpoint=plans/epoch-2.csv"]
    assert "would both write" in run(*words, status=1).stderr
    assert "policy" in run("inspect", "plans/epoch-2.csv").stdout


def test_a_link_to_a_new_file_stays_a_link():
    Path("link").symlink_to(RESULT)
    run("policies", "-o", "link")
    assert RESULT.read_text() == run("policies").stdout


WRITERS = ["--output=epoch-1.csv", "--checkpoint=epoch-1.csv", "--dump=."]


@pytest.mark.parametrize("mode", [0o600, 0o666], ids=oct)
@pytest.mark.parametrize("writer", WRITERS)
def test_every_replaced_file_keeps_its_permissions(writer, mode):
    file = Path("epoch-1.csv")
    file.touch()
    file.chmod(mode)
    owner = (
        (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    )
    os.chown(file, *owner)
    Path("epoch-1.csv.partial").touch(0o644)
    run(*REPLAY, writer, umask=0o022)
    after = file.stat()
    assert after.st_size > 0
    assert (after.st_mode & 0o777, after.st_uid, after.st_gid) == (mode, *owner)


@pytest.mark.parametrize("writer", WRITERS)
def test_every_replaced_file_keeps_its_access_list(writer):
    """User 1234 may read it and its group may not, which the mode alone shows as 640."""
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    rules = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("epoch-1.csv").touch()
    try:
        os.setxattr("epoch-1.csv", "system.posix_acl_access", rules)
    except OSError:
        pytest.skip("this file system has no access control lists")
    run(*REPLAY, writer)
    assert os.getxattr("epoch-1.csv", "system.posix_acl_access") == rules


@pytest.mark.parametrize("samples", [5000, 1])
def test_losses_that_change_during_a_run_end_it(samples):
    command = [BILLHOOK, *REPLAY, f"--epochs={10**9}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        saved(heavy_tailed(samples, seed=1))
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert b"while it was in use" in message


def test_no_command_passes_control_codes_on():
    codes = "\x1b[2J\x07\x9b\x7f"
    policy = Path(f"{codes}.lua")
    policy.write_text(r"""
        local text = "\27[2J\7\194\155\127"
        local name = { default = text, help = text, choices = { text } }
        return { help = text, params = { name = name }, plan = function(ctx)
            print(text) ctx:log("note", text) assert(ctx.epoch < 3, text) return ctx:all()
        end }""")
    Path("losses.csv").write_text(f"id,loss,{codes}\n{codes},1,1\nb,2,2\nc,3,{codes}\n")
    losses = [policy, "--losses=losses.csv"]
    replay = ["replay", *losses, "--epochs=2", "--checkpoint=run.ckpt"]
    for words, status in [
        (["policies", policy], 0),
        (["new", f"{codes}2"], 0),
        (["check", policy, "--case=ordinary"], 1),
        (["plan", *losses], 0),
        (["plan", *losses, "--epoch=3"], 1),
        ([*replay, "--events=/dev/stdout"], 0),
        ([*replay, "--events=log"], 0),
        (["inspect", "run.ckpt"], 0),
        (["inspect", "run.ckpt", "--json"], 0),
        (["report", "log"], 0),
        (["pack", "losses.csv", "--token-column=loss", "--max-tokens=9"], 0),
    ]:
        result = run(*words, status=status)
        assert "[2J" in result.stdout + result.stderr, words
        assert not set("\x1b\x07\x9b\x7f") & set(result.stdout + result.stderr), words
