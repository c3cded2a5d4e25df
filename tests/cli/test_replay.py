"""The replay command."""

import re
from pathlib import Path

import numpy as np
import pytest
from driver import SHOW_SCORES, heavy_tailed, refusal, replay, run, saved, script


def outcomes(lines):
    return [(line["kept"], line["weight_sum"], line["digest"]) for line in lines]


def test_lines_describe_the_dumped_plans():
    lines, plans = replay("repb", heavy_tailed(3, 20000), 5)
    assert [line["epoch"] for line in lines] == [1, 2, 3, 4, 5]
    assert len({line["digest"] for line in lines}) == 5
    for line, plan in zip(lines, plans, strict=True):
        assert list(line) == ["epoch", "kept", "weight_sum", "digest", "plan_seconds"]
        assert line["kept"] == len(plan.ids)
        assert line["weight_sum"] == pytest.approx(plan.weights.sum(dtype=np.float64), rel=1e-12)
        assert re.fullmatch("[0-9a-f]{16}", line["digest"])
        assert line["plan_seconds"] > 0


def test_epoch_k_reports_row_k_and_the_last_row_repeats():
    _, plans = replay(script(SHOW_SCORES), np.float32([[2], [3], [4]]), 6, "--samples=1")
    assert [plan.weights[0] for plan in plans] == [1, 2, 3, 4, 4, 4]


def test_score_decay_mixes_the_rows():
    _, plans = replay(script(SHOW_SCORES), np.float32([[8, 8], [4, 4]]), 4, "--score-decay=0.75")
    assert [plan.weights[0] for plan in plans] == [1, 8, 7, 6.25]


@pytest.mark.parametrize("policy", ["infobatch", "seta", "repb"])
def test_only_the_seed_changes_the_plans(policy):
    losses = saved(heavy_tailed(3, 150_000))

    def digests(*flags):
        result = run("replay", policy, "--losses", losses, "--epochs=4", *flags)
        return re.findall('"digest": "(.*?)"', result.stdout)

    expected = digests()
    assert len(expected) == 4
    for flags in ("--threads=2", "--threads=7", "--scalar", "--shards=5 --shard=3"):
        assert digests(*flags.split()) == expected, flags
    assert not set(digests("--seed=1")) & set(expected)


@pytest.mark.parametrize("samples", [2, 1001])
def test_a_shard_dumps_its_part_of_the_same_run(samples):
    losses = heavy_tailed(3, samples)
    lines, plans = replay("repb", losses, 5, "--save=0.3")
    for shard in range(3):
        shard_lines, parts = replay("repb", losses, 5, "--save=0.3", "--shards=3", "--shard", shard)
        assert outcomes(shard_lines) == outcomes(lines)
        for whole, part in zip(plans, parts, strict=True):
            padded_length = -(-len(whole.ids) // 3) * 3
            assert np.array_equal(part.ids, np.resize(whole.ids, padded_length)[shard::3])
            assert np.array_equal(part.weights, np.resize(whole.weights, padded_length)[shard::3])


def messages(policy, losses, *flags):
    return run("replay", policy, "--losses", saved(losses), "--epochs=10", *flags).stderr


def test_the_summary_says_what_was_saved():
    assert messages("random", heavy_tailed(100)) == (
        "billhook: trained on 700 of 1000 samples in 10 epochs: "
        "30.0% saved (30.0% by selection, 0.0% by stopping early)\n"
    )
    assert messages("full", heavy_tailed(100), "--save=0.4").endswith(
        "trained on 600 of 1000 samples in 6 epochs: "
        "40.0% saved (0.0% by selection, 40.0% by stopping early)\n"
    )


@pytest.mark.parametrize("shards", [1, 2])
def test_a_run_that_pruned_nothing_warns_once(shards):
    assert messages("infobatch", np.ones(50), "--shards", shards).count("warning: ") == 1


def test_losses_that_are_not_finite_are_counted():
    losses = np.float32([[1, np.nan, np.inf], [1, 2, 3]])
    assert "warning: 2 of the reported losses were not finite" in messages("full", losses)


def test_a_failure_keeps_the_epochs_before_it():
    policy = script("assert(ctx.epoch < 3, 'too late') return ctx:all()")
    flags = ["--losses", saved(heavy_tailed(10)), "--epochs=5", "--dump=runs/first/"]
    result = run("replay", policy, *flags, status=1)
    assert "too late" in result.stderr
    assert len(result.stdout.splitlines()) == 2
    assert {path.name for path in Path("runs/first").iterdir()} == {"epoch-1.csv", "epoch-2.csv"}


def test_a_dump_that_cannot_be_written():
    command = ["replay", "random", "--losses", saved(heavy_tailed(10)), "--epochs=2", "--dump"]
    assert "cannot make the folder losses.npy" in refusal(*command, "losses.npy")
    Path("plans/epoch-1.csv").mkdir(parents=True)
    assert "cannot write plans/epoch-1.csv: Is a directory" in refusal(*command, "plans")
