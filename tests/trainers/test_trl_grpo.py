"""PruningGRPOTrainer against GRPOTrainer's own prompts, rewards and advantages."""

import importlib
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState, GradientState, PartialState
from billhook import ArgumentError, CheckpointError, OrderError
from billhook.trl import PruningGRPOTrainer
from billhook.trl.group_rewards import as_groups, differs
from processes import in_processes
from tiny_sft import llama, tokenizer
from tiny_transformers import assert_same_weights
from trl import GRPOConfig, GRPOTrainer

pytestmark = pytest.mark.filterwarnings("ignore:.* is deprecated:FutureWarning")

N, PROMPTS, ROLLOUTS = 10, 2, 4
DATA = datasets.Dataset.from_dict({"prompt": list(map(str, range(N))), "row": range(N)})
# A generation lasts for three steps, and then for one and a half.
LONG = {"gradient_accumulation_steps": 2, "num_iterations": 3}
UNEVEN = {"gradient_accumulation_steps": 4, "num_iterations": 3}


def even_rows_vary(row, completion_ids, **_):
    return [99.0 if i % 2 else float(ids[0]) for i, ids in zip(row, completion_ids, strict=True)]


class Recording:
    seeds = False

    def _generate_and_score_completions(self, inputs):
        if self.seeds:  # TRL's loader takes numbers from the generator of the rollouts
            torch.manual_seed(self._step)
        batch = super()._generate_and_score_completions(inputs)
        if self.model.training:
            self.rows.append([example["row"] for example in inputs])
            self.advantages.append(batch["advantages"].tolist())
        return batch


class Pruning(Recording, PruningGRPOTrainer):
    pass


class Replaying(Recording, GRPOTrainer):
    def _get_train_sampler(self, dataset=None):
        repeats = self.num_iterations * self.args.steps_per_generation
        return [row for rows in self.given for row in rows * repeats]


def grpo(rewards=even_rows_vary, data=DATA, *, kind=Pruning, own=None, **options):
    AcceleratorState._reset_state()
    GradientState._reset_state()
    quiet = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no", "bf16": False}
    plain = {"optim": "sgd", "learning_rate": 0.1, "activation_checkpointing": False}
    sizes = {"per_device_train_batch_size": 4, "generation_batch_size": PROMPTS * ROLLOUTS}
    short = {"num_generations": ROLLOUTS, "max_completion_length": 1, "max_steps": 6}
    args = GRPOConfig("out", **quiet | plain | sizes | short | options)
    trainer = kind(llama(), rewards, args, data, processing_class=tokenizer(), **own or {})
    trainer.rows, trainer.advantages = [], []
    return trainer


def trained(*arguments, checkpoint=None, **options):
    trainer = grpo(*arguments, **options)
    trainer.train(checkpoint and f"out/checkpoint-{checkpoint}")
    return trainer


def assert_counted(pruner, rows, advantages):
    ids = np.reshape(rows, (-1, ROLLOUTS))
    assert (ids == ids[:, :1]).all()
    useful = np.ptp(np.reshape(advantages, ids.shape), axis=1) > 0
    sums = pruner.reward_sums()
    np.testing.assert_array_equal(sums["groups"], np.bincount(ids[:, 0], minlength=N))
    np.testing.assert_array_equal(sums["unequal"], np.bincount(ids[useful, 0], minlength=N))
    assert pruner.progress == 1
    assert not len(pruner.in_flight)


@pytest.mark.parametrize(
    "options", [{}, LONG | {"max_steps": 4}, UNEVEN | {"dataloader_num_workers": 1}]
)
def test_it_trains_as_trl_does_on_the_same_prompts(options, monkeypatch):
    monkeypatch.setattr(Recording, "seeds", True)
    ours = trained(**options)
    assert_counted(ours.pruner, ours.rows, ours.advantages)
    theirs = grpo(kind=Replaying, **options | {"dataloader_num_workers": 0})
    theirs.given = ours.rows
    theirs.train()
    assert ours.rows == theirs.rows
    assert_same_weights(ours.model, theirs.model)


def test_epochs_are_as_long_as_trls():
    options = UNEVEN | {"max_steps": -1, "num_train_epochs": 1.5}
    ours, theirs = trained(**options), grpo(kind=GRPOTrainer, **options)
    *_, steps = theirs.set_initial_training_values(theirs.args, theirs.get_train_dataloader())
    assert ours.state.global_step == steps
    assert_counted(ours.pruner, ours.rows, ours.advantages)


def test_it_prefers_prompts_with_a_gradient_and_logs_their_share():
    trainer = trained(max_steps=20, gradient_accumulation_steps=2, logging_steps=1)
    groups = trainer.pruner.reward_sums()["groups"]
    assert groups.min() >= 1
    assert groups[::2].sum() > 2 * groups[1::2].sum()
    logs = trainer.state.log_history[:-1]
    shares = [log["pruning/groups_with_gradient"] for log in logs]
    assert shares == [1 - log["frac_reward_zero_std"] for log in logs]


@pytest.mark.parametrize("aggregation", ["sum_then_normalize", "normalize_then_sum"])
def test_several_weighted_functions_with_rewards_missing(aggregation):
    nothing, zeros = [None] * 4, [0] * 4
    table = [  # two functions' rewards for each row
        ([2, 0, 0, 0], [0, 1, 1, 1]),  # they cancel out as sums
        ([2, 0, 2, 0], [0, 1, 0, 1]),
        ([1, 0, 0, 0], [0, 1, 1, 1]),
        ([1, 1, 1, None], zeros),  # unequal only as sums
        ([1, None, 1, 1], nothing),
        ([1, None, 0, 0], nothing),
        ([3, None, None, None], nothing),
        (nothing, [1, 0, 0, 0]),
        (zeros, [1] * 4),
        (nothing, nothing),
    ]

    def function(column):
        return lambda row, **_: [table[i][column][n % 4] for n, i in enumerate(row)]

    options = {"reward_weights": [0.5, 1], "multi_objective_aggregation": aggregation}
    trainer = trained([function(0), function(1)], max_steps=1, generation_batch_size=40, **options)
    sums = trainer.pruner.reward_sums()
    spread = np.ptp(np.reshape(trainer.advantages, (N, ROLLOUTS)), axis=1)
    np.testing.assert_array_equal(sums["unequal"][trainer.rows[0][::ROLLOUTS]], spread > 1e-3)
    assert sums["count"].tolist() == [4, 4, 4, 4, 3, 3, 1, 4, 4, 0]
    np.testing.assert_allclose(sums["sum"], [4, 4, 3.5, 1.5, 1.5, 0.5, 1.5, 1, 4, 0])
    assert trainer.pruner.draw_stats.released == 1


def test_rounding_is_no_difference_and_an_infinite_reward_voids_its_group():
    rewards = torch.tensor([[[0.1, 0.2], [0.3, 0]], [[1e-9, 0], [0, 0]], [[1, 0], [-np.inf, 0]]])
    rounded, small, infinite = as_groups(rewards, torch.ones(2), normalize_first=False)
    assert not differs(rounded)
    assert differs(small)
    assert not len(infinite)


def test_a_subclass_may_change_the_rewards_but_not_ask_twice():
    class Shaping(Pruning):
        def _calculate_rewards(self, *arguments):
            return super()._calculate_rewards(*arguments) * 0 + 3

    class Twice(Pruning):
        def _generate_and_score_completions(self, inputs):
            super()._generate_and_score_completions(inputs)
            return super()._generate_and_score_completions(inputs)

    assert trained(kind=Shaping, max_steps=1).pruner.reward_sums()["sum"].sum() == 24
    with pytest.raises(OrderError, match="one call of _calculate_rewards"):
        trained(kind=Twice)


def by_place(row, **_):
    """Not by the rollouts, whose random numbers an evaluation or a resume moves."""
    first = PartialState().process_index * len(row)
    return [float(n % 4 < i % 5) for n, i in enumerate(row, first)]


def test_evaluation_changes_nothing():
    options = {"max_steps": 14, "own": {"eval_dataset": DATA.select([0, 1])}}
    plain = trained(by_place, **options)
    evaluated = trained(by_place, eval_strategy="steps", eval_steps=3, **options)
    evaluated.evaluate()
    assert evaluated.rows == plain.rows
    np.testing.assert_array_equal(evaluated.pruner.reward_sums(), plain.pruner.reward_sums())


def test_a_resume_between_generations_is_exact():
    options = {"max_steps": 9, "gradient_accumulation_steps": 2}
    whole = trained(save_strategy="steps", save_steps=3, **options)
    for step in (6, 9):
        resumed = trained(checkpoint=step, **options)
        assert resumed.rows == whole.rows[step:]
        assert_same_weights(resumed.model, whole.model)
        np.testing.assert_array_equal(resumed.pruner.reward_sums(), whole.pruner.reward_sums())
    for changed, message in [
        ({"gradient_accumulation_steps": 4}, "steps for each generation"),
        ({"gradient_accumulation_steps": 1}, "drew 12 prompts in 6 steps"),
        ({"max_steps": 5}, "taken 6 steps, but these arguments give only 5"),
    ]:
        with pytest.raises(CheckpointError, match=message):
            trained(checkpoint=6, **options | changed)


@pytest.mark.parametrize("more", [{}, {"ignore_data_skip": True, "max_steps": 12}])
def test_a_resume_within_a_generation_rolls_its_prompts_out_again(more):
    options = UNEVEN | {"max_steps": 10}
    whole = trained(by_place, save_strategy="steps", save_steps=7, **options)
    resumed = trained(by_place, checkpoint=7, **options | more)
    assert resumed.rows[:3] == whole.rows[4:]
    rows, advantages = whole.rows[:4] + resumed.rows, whole.advantages[:4] + resumed.advantages
    assert_counted(resumed.pruner, rows, advantages)


def test_a_second_train_starts_anew_with_the_columns(tmp_path):
    (tmp_path / "low.lua").write_text(
        "return { plan = function(ctx) return ctx:keep(ctx.columns.row:lt(ctx.columns.top)) end }"
    )
    trainer = grpo(max_steps=3, own={"policy": "low.lua", "columns": ["row"]})
    trainer.pruner.attach("top", [2] * N)
    for steps in (3, 4):
        trainer.args.max_steps, trainer.rows, trainer.advantages = steps, [], []
        trainer.train()
        assert np.max(trainer.rows) == 1
        assert_counted(trainer.pruner, trainer.rows, trainer.advantages)


class OwnSampler(PruningGRPOTrainer, Replaying):
    pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": DATA.to_iterable_dataset()}, "not IterableDataset"),
        ({"data": None}, "not NoneType"),
        ({"data": DATA.select([0])}, "takes 2 prompts"),
        ({"shuffle_dataset": False}, "shuffle_dataset"),
        ({"own": {"pruning": {"save": 0.3}}}, "lower max_steps"),
        ({"kind": OwnSampler}, "Replaying._get_train_sampler"),
    ],
)
def test_what_cannot_be_right_is_refused_at_once(options, message):
    with pytest.raises(ArgumentError, match=message):
        grpo(**options)


def on_each_process():
    # The second of three groups is on both processes.
    options = {"generation_batch_size": 12, "per_device_train_batch_size": 3, "max_steps": 12}
    whole = trained(by_place, save_strategy="steps", save_steps=9, **options)
    torch.distributed.barrier()
    resumed = trained(by_place, checkpoint=9, **options)
    assert resumed.rows == whole.rows[4:]
    np.testing.assert_array_equal(resumed.pruner.reward_sums(), whole.pruner.reward_sums())
    return whole.rows, whole.advantages, whole.pruner.reward_sums()


def test_two_processes_do_as_one():
    rows, advantages, sums = zip(*in_processes(2, on_each_process), strict=True)
    alone = trained(by_place, generation_batch_size=12, per_device_train_batch_size=6, max_steps=12)
    assert np.hstack(rows).tolist() == alone.rows
    assert_counted(alone.pruner, np.hstack(rows), np.hstack(advantages))
    np.testing.assert_array_equal(sums, [alone.pruner.reward_sums()] * 2)


def test_the_example_compares_both_trainers(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    example = importlib.import_module("arithmetic_grpo")
    for name, value in {"WARMED_UP": 0, "HELD_OUT": 20}.items():
        monkeypatch.setattr(example, name, value)
    parts = [{text[:8] for text in part} for part in example.problems().values()]
    assert len(set().union(*parts)) == sum(map(len, parts))
    for text in example.problems()["test"]:
        assert int(text[:3]) + int(text[4:7]) == int(text[8:][::-1])
    arguments = ["--lengths", "1x2", "--seeds", "1", "--tuning-seeds", "0", "--folder", "runs"]
    monkeypatch.setattr("sys.argv", ["", *arguments])
    example.compare("", example.train, {"sums": 0.002}, example.Length(120, 32))
    rows = capsys.readouterr().out.splitlines()[-2:]
    assert [row.split(" | ")[1] for row in rows] == ["full", "frontier"]
    assert all(row.endswith("| 100% |") for row in rows)  # an untrained model gets nothing right
