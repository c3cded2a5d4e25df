"""The inspect command."""

import json
import re
from pathlib import Path

import pytest
from driver import heavy_tailed, refusal, run, saved, script

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
ESCAPES = "\x1b[2J\x07\x7f\x9b0m"


def checkpoint(policy, *flags):
    """Saves a run of 200 samples after 2 of its 8 epochs, and gives its last line."""
    words = ["--losses", saved(heavy_tailed(200)), "--epochs=8", "--stop-after=2", *flags]
    printed = run("replay", policy, *words, "--checkpoint=run").stdout
    return json.loads(printed.splitlines()[-1])


def test_text():
    line = checkpoint("random", "--set=ratio=0.25", "--seed=7")
    rows = dict(re.split(" {2,}", row) for row in run("inspect", "run").stdout.splitlines())
    assert re.fullmatch("[0-9a-f]{16}", rows.pop("script hash"))
    assert rows == {
        "policy": "random",
        "parameters": '{"ratio":0.25}',
        "samples": "200",
        "epochs": "8",
        "seed": "7",
        "epoch": "2",
        "plan digest": line["digest"],
        "plan length": "150",
        "cursor": "150",
        "samples spent": "300",
        "progress": "25.0%",
        "saved so far": "25.0%",
        "format": "1",
        "bytes": str(Path("run").stat().st_size),
    }


def test_json():
    policy = script("return ctx:all():limit(55)")
    line = checkpoint(policy, "--save=0.5", "--step-size=10", "--seed", 2**64 - 1)
    expected = {
        "policy": policy,
        "source": Path(policy).read_text(),
        "seed": 2**64 - 1,
        "save": 0.5,
        "budget": 800,
        "step_size": 10,
        "kept": 50,
        "spent": 100,
        "progress": 0.125,
        "digest": line["digest"],
        "done": False,
    }
    described = json.loads(run("inspect", "run", "--json").stdout)
    assert {name: described[name] for name in expected} == expected


def test_source_recovers_the_script():
    policy = Path(script('\treturn ctx:all() -- "naïve" \\u0041 \\ {"a":[1,2]}, 😀'))
    checkpoint(policy)
    assert run("inspect", "run", "--source").stdout == policy.read_text()
    assert "not both" in refusal("inspect", "run", "--source", "--json", status=2)


def test_control_codes_do_not_reach_a_terminal():
    body = f"return ctx:all() -- {ESCAPES}"
    policy = Path(script(body, 'note = { default = "" }')).rename(f"a\n{ESCAPES}.lua")
    checkpoint(policy, f"--set=note={ESCAPES}")
    shown = {flag: run("inspect", "run", flag).stdout for flag in ("--", "--json", "--source")}
    assert not CONTROL.search("".join(shown.values()))
    assert r"a\x0a\x1b[2J\x07\x7f\xc2\x9b0m.lua" in shown["--"]
    assert json.loads(shown["--json"])["source"] == policy.read_text()

    run("inspect", "run", "--source", "-o", "copy.lua")
    assert Path("copy.lua").read_bytes() == policy.read_bytes()


def test_control_codes_do_not_reach_a_terminal_in_a_message():
    policy = script(r'error("\27[2J\155")')
    message = refusal("plan", policy, "--losses", saved(heavy_tailed(5)))
    assert message == "billhook: policy.lua:3: \\x1b[2J\\x9b\n"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-1], "is cut short"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "checksum is wrong"),
        (lambda data: data[:8] + b"\2" + data[9:], "from a newer billhook"),
        (lambda data: b"id,weight\n" * 9, "not a billhook checkpoint"),
    ],
)
def test_a_bad_file(spoil, reason):
    checkpoint("random")
    Path("run").write_bytes(spoil(Path("run").read_bytes()))
    assert reason in refusal("inspect", "run")
