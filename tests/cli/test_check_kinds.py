"""`check` on the scripts of a mixer and of weight pruning."""

import re
from pathlib import Path

import pytest
from driver import refusal, run, saved

ANSWERS = {"weights": "ctx.weight", "prune": "ctx.weights:abs():top(ctx.target)"}


def policy(hook, body, more=""):
    Path("policy.lua").write_text(
        "local policy = { params = { share = { default = 0.5, min = 0, max = 1 } } }\n"
        f"function policy.{hook}(ctx, p)\ndo {body} end\nreturn {ANSWERS[hook]} end\n"
        f"{more} return policy"
    )
    return "policy.lua"


def check(path, *flags, status=0):
    return run("check", path, "--epochs=3", *flags, status=status).stdout


# Each is line 3 of a policy, and goes wrong in those cases alone.
FAULTS = [
    ("weights", "return ctx.loss", "first-step", "seen in interval 1 "),
    ("weights", "return ctx.loss:fill(1)", "zeros", "none could be drawn"),
    ("weights", "return ctx.loss:fill(1):exp()", "heavy-tails", "source 'j'"),
    ("weights", "return ctx.length", "no-lengths", "is missing or NaN"),
    ("weights", "assert(ctx.weight:min() > 0)", "running-out", "assertion failed"),
    ("weights", "assert(ctx.active:count() > 1 or ctx.step == 0)", "one-source", "interval 2"),
    ("weights", "return ctx.weight / p.share", "limits", "--set share=0"),
    ("prune", "assert(ctx.weights:abs():max() ~= 0)", "zeros", "seen in round 1 "),
    ("prune", "assert(ctx.tensors[3])", "one-weight two-weights", "assertion failed"),
    ("prune", "assert(ctx.snapshot:abs():gt(1e5):count() == 0)", "heavy-tails", "assertion failed"),
    ("prune", "assert(ctx.size < 1e6)", "million", "1,000,000 weights"),
]


@pytest.mark.parametrize(("hook", "body", "cases", "message"), FAULTS)
def test_a_fault_shows_in_its_case(hook, body, cases, message):
    report = check(policy(hook, body), status=1)
    assert re.findall(r"^FAIL +([a-z-]+)", report, re.MULTILINE) == cases.split()
    assert re.search(r"^policy.lua:[23]: error: ", report, re.MULTILINE)
    assert message in report


@pytest.mark.parametrize(
    ("hook", "answer"),
    [("weights", "ctx.weight ^ n"), ("prune", "(ctx.id % (n + 5)):top(ctx.target, ctx.remaining)")],
)
def test_state_is_followed_across_a_checkpoint(hook, answer):
    body = f"local n = (ctx.state.n or 0) + 1 ctx.state.n = n return {answer}"
    check(policy(hook, body), "--case=checkpoint", "--strict")
    forgetful = policy(hook, body, "function policy.migrate() return {} end")
    assert "changed its results" in check(forgetful, "--case=checkpoint")
    broken = policy(hook, body, "function policy.migrate(state) return state.old.new end")
    assert "policy.lua:5: error: " in check(broken, "--case=checkpoint", status=1)


@pytest.mark.parametrize(("hook", "mask"), [("weights", "ctx.active"), ("prune", "ctx.remaining")])
def test_operators_are_watched(hook, mask):
    report = check(policy(hook, f"local _ = not {mask}"), "--case=operators")
    assert "policy.lua:3: warning: 'not mask' is always false" in report


def test_a_column_of_scores_is_asked_for_and_supplied():
    assert "add --column saliency\n" in check("magnitude", "--set=by=saliency", status=1)
    check("magnitude", "--set=by=saliency", "--column=saliency", "--strict")


def test_flags_for_another_kind_are_refused():
    assert "has no case 'budget'" in refusal("check", "magnitude", "--case=budget")
    assert "has no ctx.signals" in refusal("check", "magnitude", "--signal=margin")
    assert "has no ctx.columns" in refusal("check", "temperature", "--column=length")


def test_a_copy_of_a_built_in_is_a_start():
    run("new", "mine", "--from=temperature")
    assert "4,096 sources" in check("mine.lua", "--strict")
    assert "this policy weighs sources" in refusal("plan", "mine.lua", "--losses", saved([1.0]))
