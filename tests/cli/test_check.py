import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from driver import refusal, run, script

ROOT = Path(__file__).parents[2]
ALL = "return ctx:all()"


def check(policy, *flags, status=0):
    """Short runs keep the tests quick."""
    return run("check", policy, "--epochs=3", *flags, status=status).stdout


def cases(report, verdict):
    return re.findall(rf"^{verdict} +([a-z-]+)  ", report, re.MULTILINE)


def test_every_policy_that_ships_passes():
    builtins = re.findall(r"^(\w+): ", run("policies").stdout, re.MULTILINE)
    assert {"infobatch", "balanced", "forgetting"} <= set(builtins)
    other_kinds = [path.stem for path in ROOT.glob("policies/*/*.lua")]
    assert {"temperature", "magnitude"} <= set(other_kinds)
    policies = [*builtins, *other_kinds, *ROOT.glob("examples/*.lua")]
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(partial(run, "check"), policies):
            assert "operators" in cases(result.stdout, "ok"), result.stdout


# Each is line 3 of a policy, and goes wrong in that case alone.
FAULTS = {
    "first-epoch": ("return ctx:keep(ctx.score:top(10))", "no sample has a score yet"),
    "ordinary": ("local easy = ctx.epoch > 1 and ctx.score < 1", "as in ctx.score:lt(1)"),
    "equal": (
        "local s = ctx.score if s:count() > 2 and s:max() > 0 then "
        "return ctx:all():weigh((1 + s / s:std()):fill(1)) end",
        "that of sample 0 is inf",
    ),
    "zeros": (
        "if ctx.score:count() > 0 then ctx.score:quantile(ctx.score:min() / ctx.score:max()) end",
        "not nan",
    ),
    "some-missing": (
        "if ctx.score:count() > 2 then return ctx:all():weigh(1 + ctx.score) end",
        "fill() gives missing values a number",
    ),
    "all-missing": (
        "if ctx.epoch > 1 and ctx.samples > 2 then return ctx:keep(ctx.score:top(10)) end",
        "an empty plan",
    ),
    "one-sample": ("return ctx:all():limit(ctx:share(0.5, ctx.samples))", "an empty plan"),
    "two-samples": (
        "if ctx.samples > 1 then return ctx:all():limit(ctx:share(0.3, ctx.samples)) end",
        "an empty plan",
    ),
    "heavy-tails": ("return ctx:all():weigh(ctx.score:exp():fill(1))", "as float32"),
    "budget": (
        "return ctx:all():limit(500):weigh(ctx.epochs + 1 - ctx.epoch)",
        "seen in epoch 4",
    ),
    "limits": ("return ctx:all():weigh(1 / (1 - p.ratio))", "--case ordinary --set ratio=1\n"),
    "million": ("ctx:log('ids', ('x'):rep(ctx.samples))", "may log 262144 bytes"),
}
RATIO = "ratio = { default = 0.5, min = 0, max = 1 }"


@pytest.mark.parametrize("case", FAULTS)
def test_each_case_catches_a_fault_that_no_other_does(case):
    body, message = FAULTS[case]
    policy = script(f"do {body} end\n{ALL}", RATIO)
    report = check(policy, status=1)
    assert cases(report, "FAIL") == [case]
    assert message in report
    if case != "million":
        assert "policy.lua:3: error: " in report
        assert f"      3 | do {body}"[:100] in report

    error = re.search(r"^policy.lua.* error: .*", report, re.MULTILINE)[0]
    flags = shlex.split(re.search(r"to repeat it, add (.*)", report)[1])
    assert error in check(policy, *flags, status=1)


def test_plans_that_depend_on_chance_are_caught():
    # The length changes when the table is rebuilt, and when that is depends on its keys' addresses.
    policy = script(f"""
        local keys, total = {{}}, 1
        for round = 1, 30 do
          local holes = {{ 1, nil, nil, nil, nil, nil, nil, 8, a = 1, b = 1, c = 1, d = 1, e = 1 }}
          while #holes == 8 and total < 1e5 do
            keys[total] = {{}}
            holes[keys[total]] = 1
            holes[keys[total]] = nil
            total = total + 1
          end
        end
        {ALL}:weigh(total)""")
    report = check(policy, status=1)
    assert cases(report, "FAIL") == ["twice", "checkpoint"]
    assert report.count("gave two different results") == 1


def with_migrate(body):
    path = Path(script(f"ctx.state.n = (ctx.state.n or 0) + 1\n{ALL}:weigh(ctx.state.n)"))
    migrate = f"function policy.migrate(state) {body} end\nreturn policy"
    path.write_text(path.read_text().replace("return policy", migrate))
    return path


def test_a_migration_that_cannot_take_its_own_state_is_caught_across_a_checkpoint():
    report = check(with_migrate("state.n = state.old.n"), status=1)
    assert cases(report, "FAIL") == ["checkpoint"]
    assert "policy.lua:6: error: attempt to index field 'old'" in report
    assert "changed its results" in check(with_migrate("return {}"), "--case=checkpoint")
    check(with_migrate("state.n = state.n or state.old.n"), "--case=checkpoint", "--strict")


def test_a_longer_run_reaches_what_comes_late():
    policy = script(f"assert(ctx.epoch < 20)\n{ALL}")
    run("check", policy, "--case=ordinary")
    assert "seen in epoch 20" in check(policy, "--epochs=20", status=1)
    assert "from 3 to 1000" in refusal("check", policy, "--epochs=1001", status=2)


def test_one_fault_is_told_once():
    report = check(script(f"{ALL}:weigh(ctx.epoch > 1 and ctx.score or 1)"), status=1)
    assert report.count("error: ") == 1
    assert "also in: some-missing, all-missing, heavy-tails\n" in report
    assert report.endswith("failed: 1 error, 1 warning\n")


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("while true do end", [], "time limit of 2 s (is there a loop that never ends?)"),
        ("local t = {} while true do t = { t } end", ["--memory-limit=4M"], "memory limit of 4"),
    ],
)
def test_a_runaway_script_ends_the_check(body, flags, message):
    report = check(script(f"if ctx.samples == 1 then {body} end\n{ALL}"), *flags, status=1)
    assert cases(report, "FAIL") == ["one-sample"]
    assert message in report
    assert "mend this to have 7 more cases tried" in report


def test_what_is_too_costly_at_a_million_is_told():
    quadratic = script(f"for _ = 1, ctx.samples do ctx.score:mean() end\n{ALL}")
    report = check(quadratic, "--case=million", "--time-limit=0.3", status=1)
    assert "policy.lua:3: error: stopped at the time limit of 0.3 s (does the work grow" in report
    hoard = "for i = 1, 20 * (ctx.epoch == 1 and 1 or 0) do ctx.state[i] = ctx:random() end"
    assert "bytes a sample: keep such values in columns" in check(
        script(f"{hoard}\n{ALL}"), "--case=million"
    )


def test_every_kind_of_parameter_is_tried_at_its_limits():
    params = """a = { default = 2, min = 0.5, max = 3.5, integer = true }, b = { min = 0.1 },
        c = { default = false }, d = { default = "x", choices = { "x", "it's" } }, e = {}"""
    policy = script(f"if ctx.epoch == 1 then print(p.a, p.b, p.c, p.d, p.e) end {ALL}", params)
    printed = run("check", policy, "--case=limits", "--set=e=7").stderr
    assert [line.split() for line in re.findall(r"policy.lua:4: (.*)", printed)] == [
        ["1", "nil", "false", "x", "7"],
        ["3", "nil", "false", "x", "7"],
        ["2", "0.1", "false", "x", "7"],
        ["2", "nil", "false", "x", "7"],
        ["2", "nil", "true", "x", "7"],
        ["2", "nil", "false", "x", "7"],
        ["2", "nil", "false", "it's", "7"],
    ]


def test_a_script_may_refuse_a_limit_by_naming_the_parameter():
    policy = script(f"assert(p.ratio < 1, 'ratio is too high')\n{ALL}", RATIO)
    assert "policy.lua:3: note: ratio is too high" in check(policy, "--case=limits")
    check(policy, "--case=ordinary", "--set=ratio=1", status=1)
    check(script(f"assert(p.ratio < 1)\n{ALL}", RATIO), "--case=limits", status=1)


def test_other_columns_and_signals_are_asked_for_and_supplied():
    policy = script(f"""local length, margin = ctx.columns.length, ctx.signals.margin
        print(length:min(), length:max(), margin:min() < -0.9, margin:max() < 0) {ALL}""")
    report = check(policy, status=1)
    assert "add --column length\n" in report
    assert "add --signal margin\n" in report
    flags = ["--case=ordinary", "--column=length=3..5", "--signal=margin=-1.0..0"]
    assert "3\t5\ttrue\ttrue" in run("check", policy, *flags).stderr
    for wrong in ("=1..2", "a=1", "a=2..1", "a=x..y", "a" * 64):
        assert "NAME=LOW..HIGH" in refusal("check", policy, "--column", wrong, status=2)
    refusal("check", policy, *(f"--signal=s{i}" for i in range(16)), status=2)


def test_warnings_of_an_ordinary_run_are_told_once_and_fail_only_a_strict_check():
    policy = script(f"policy.calls = 1 for id = 1, 50 do print('x' .. id) end\n{ALL}:limit(5)")
    report = check(policy)
    for warning in ("plan() changed 'policy'", "under 1%", "warning: x"):
        assert report.count(warning) == 1
    check(policy, "--strict", status=1)


def test_the_report_of_a_failure_is_kept_in_a_file():
    assert check(script("error('no')"), "-o", "report.txt", status=1) == ""
    assert "policy.lua:3: error: no" in Path("report.txt").read_text()


def test_what_cannot_be_checked_is_refused():
    assert "policy.lua:3: unexpected symbol" in refusal("check", script("x = = 1"))
    Path("other.lua").write_text("while true do end")
    assert "time limit of 0.1 s" in refusal("check", "other.lua", "--time-limit=0.1")
    Path("other.lua").write_text("return { plna = print }")
    assert "needs a 'function policy.plan(ctx, p)'" in refusal("check", "other.lua")
    assert "did you mean 'ratio'?" in refusal("check", "infobatch", "--set=ration=1")
    assert "did you mean 'equal'?" in refusal("check", "full", "--case=equals", status=2)
