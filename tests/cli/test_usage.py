"""The command line itself: help, flags, and what is wrong usage (2) or a failure (1)."""

import re
from pathlib import Path

import pytest
from driver import heavy_tailed, plan, refusal, run, saved, script

PLAN = "plan infobatch --losses losses.npy"
BUILT_IN = {path.stem for path in (Path(__file__).parents[2] / "policies").glob("*.lua")}


@pytest.fixture(autouse=True)
def _losses(_own_folder):
    saved(heavy_tailed(100))


def test_version():
    assert re.fullmatch(r"billhook \d+\.\d+\.\d+\n", run("--version").stdout)


def test_no_command_gives_the_help_as_an_error():
    result = run(status=2)
    assert result.stdout == ""
    assert result.stderr == run("--help").stdout == run("-h").stdout


def test_help_lists_a_commands_own_flags():
    assert "--row" in run("plan", "--help").stdout
    assert "--row" not in run("replay", "--help").stdout


def test_help_parts_the_longest_flag_from_its_text():
    assert "--sync-timeout SECONDS  under" in run("replay", "--help").stdout


def test_every_command_and_flag_is_documented():
    page = (Path(__file__).parents[2] / "docs/command-line.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.MULTILINE)
    assert {"policies", "plan", "replay"} <= set(commands)
    for command in commands:
        assert f"## `{command}`" in page
        for flag in re.findall(r"--[a-z-]+", run(command, "--help").stdout):
            assert re.search(f"`{flag}[ `]", page), flag


@pytest.mark.parametrize(
    "line",
    [
        "plan --seed 3 --set ratio=0.25 --losses losses.npy infobatch",
        "--seed 3 -o=- --set ratio=0.25 --losses losses.npy -- plan infobatch",
        "--seed=3 plan --set=ratio=.25 infobatch --losses=losses.npy",
        "plan --seed 9 --seed 3 --set ratio=1 --set ratio=+25e-2 --losses losses.npy -- infobatch",
    ],
)
def test_flags_go_anywhere_in_either_form(line):
    expected = run(*PLAN.split(), "--seed", 3, "--set", "ratio=0.25").stdout
    assert run(*line.split()).stdout == expected != run(*PLAN.split()).stdout


def test_seed_takes_all_64_bits():
    seeds = (2**64 - 1, 2**64 - 2, 2**32 - 1)
    assert len({run(*PLAN.split(), "--seed", seed).stdout for seed in seeds}) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("paln", "unknown command 'paln'; did you mean 'plan'?"),
        ("policy", "did you mean 'policies'?"),
        ("xyzzy", "unknown command 'xyzzy'\n"),
        ("x" * 500, "unknown command"),
        (f"{PLAN} --sede 1", "unknown flag '--sede'; did you mean '--seed'?"),
        (f"{PLAN} --step_size=4", "unknown flag '--step_size'; did you mean '--step-size'?"),
        (f"{PLAN} -seed 1", "did you mean '--seed'?"),
        (f"{PLAN} -output plan.csv", "did you mean '--output'?"),
        (f"{PLAN} --norm", "did you mean '--normalize-weights'?"),
        (f"{PLAN} --xyzzy", "unknown flag '--xyzzy'\n"),
        (f"{PLAN} --dump plans", "'plan' does not take --dump"),
        (f"{PLAN} seta", "unexpected operand 'seta'"),
        ("policies seta repb", "unexpected operand 'repb'"),
        ("check", "'check' needs a policy"),
        ("plan seta", "'plan' needs --losses"),
        ("replay seta --losses losses.npy", "'replay' needs --epochs"),
        (f"{PLAN} --seed", "--seed needs a value"),
        (f"{PLAN} -o --scalar", "--output needs a value"),
        (f"{PLAN} --output=", "--output takes a path"),
        (f"{PLAN} --scalar=1", "--scalar takes no value"),
        (f"{PLAN} --set ratio", "--set takes NAME=VALUE, not 'ratio'"),
        (f"{PLAN} --set =1", "--set takes NAME=VALUE"),
    ],
)
def test_wrong_usage(line, message):
    assert message in refusal(*line.split(), status=2)


MALFORMED = {
    "--seed": ["", "-1", "1x", " 1", "0x10", "1.0", str(2**64)],
    "--epochs": ["1e3", "--1", "1 ", "-", str(2**63)],
    "--threads": ["two", str(2**32 + 1)],
    "--save": ["nan", "inf", "1e999", "0,5", "50%", "0x.8", "0.4.", "."],
    "--epoch": ["0", "-2"],
    "--row": ["0"],
}


@pytest.mark.parametrize(("flag", "value"), [(f, v) for f, vs in MALFORMED.items() for v in vs])
def test_numbers_are_parsed_strictly(flag, value):
    message = refusal(*PLAN.split(), f"{flag}={value}", status=2)
    assert f"{flag} takes" in message
    assert f"not '{value}'" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--save 1", "save"),
        ("--save -0.5", "save"),
        ("--save -1", "save"),
        ("--epochs 0", "epochs"),
        ("--threads 0", "threads"),
        ("--threads 65", "threads"),
        ("--shards 0", "shards"),
        ("--shard 2 --shards 2", "shard"),
        ("--step-size 5 --shards 2", "step_size"),
        ("--step-size 101", "step_size"),
        ("--score-decay 1", "score_decay"),
        ("--set ratio=1.5", "ratio"),
        ("--set ratio=half", "ratio"),
        ("--set ratio=nan", "ratio"),
        ("--set ratio=true", "ratio"),
        ("--set ratoi=0.5", "ratio"),
    ],
)
def test_what_the_engine_refuses_is_a_failure(flags, cause):
    assert cause in refusal(*PLAN.split(), *flags.split())


@pytest.mark.parametrize("command", [["policies"], ["plan", "--losses", "losses.npy"]])
def test_a_policy_that_does_not_load(command):
    assert "infobatch" in refusal(*command, "infobach")
    assert "absent.lua" in refusal(*command, "absent.lua")
    assert "policy.lua:3" in refusal(*command, script("local = 1"))


def test_a_policy_that_fails():
    policy = script("error('out of ideas')")
    assert "policy.lua:3: out of ideas" in refusal("plan", policy, "--losses", "losses.npy")


@pytest.mark.parametrize(
    ("default", "value", "in_lua"),
    [
        ("0.5", "0.1", "0.1"),
        ("0.5", "-0.30000000000000004", "-(0.1 + 0.2)"),
        ("0.5", "007", "7"),
        ("false", "true", "true"),
        ("true", "false", "false"),
        ("'x'", "", "''"),
        ("'x'", "1x", "'1x'"),
        ("'x'", "null", "'null'"),
        ("'x'", 'a="b",\\\n\té}', r"""'a="b",\\\n\té}'"""),
    ],
)
def test_a_setting_reaches_the_script_unchanged(default, value, in_lua):
    body = f"if p.value ~= {in_lua} then error('another value') end return ctx:all()"
    policy = script(body, f"value = {{ default = {default} }}")
    assert len(plan(policy, heavy_tailed(10), value=value).ids) == 10
    assert "another value" in refusal("plan", policy, "--losses", "losses.npy")


def test_policies_lists_each_built_in_one():
    sections = run("policies").stdout.split("\n\n")
    names = [section.split(":")[0] for section in sections]
    assert set(names) >= BUILT_IN
    assert names == sorted(names)
    assert sections[names.index("seta")] + "\n" == run("policies", "seta").stdout


def test_policies_shows_ranges_and_defaults():
    policy = script("", "rate = { default = 0.25, min = 0, max = 2, help = 'how fast' }")
    assert "  rate  how fast (0 to 2; default 0.25)\n" in run("policies", policy).stdout
    assert re.search(r"max_weight .*off unless set", run("policies", "repb").stdout)
