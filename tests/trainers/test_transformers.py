"""What is special to Hugging Face's Trainer, on tiny models of the real classes."""

import copy
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
import transformers
from billhook import ArgumentError, CheckpointError, OrderError, compare
from billhook.torch import ProgressLR, linear
from billhook.transformers import PruningTrainer
from processes import in_processes
from tiny_transformers import (
    PRUNE_AT_ONCE,
    N,
    assert_same_weights,
    gpt2,
    loss_of,
    own_losses,
    pad,
    t5,
    texts,
    trainer_of,
)
from transformers import DataCollatorWithFlattening, Trainer, TrainerCallback


def classifier(labels):
    return gpt2(kind=transformers.GPT2ForSequenceClassification, num_labels=labels)


TASKS = {
    "causal": lambda: (gpt2(), texts()),
    "datasets": lambda: (gpt2(), datasets.Dataset.from_list(texts())),
    "seq2seq": lambda: (t5(), texts(lambda tokens: tokens[:0:-1])),
    "classes": lambda: (classifier(3), texts(lambda tokens: tokens[0] % 3)),
    "regression": lambda: (classifier(1), texts(lambda tokens: tokens[0] / 32)),
    "multi-label": lambda: (classifier(2), texts(lambda tokens: [tokens[0] % 2.0, 1.0])),
}


@pytest.mark.parametrize("task", TASKS)
def test_each_score_is_the_models_own_loss_for_that_sample(task):
    model, data = TASKS[task]()
    trainer = trainer_of(model, data, learning_rate=0, num_train_epochs=1)
    trainer.train()
    np.testing.assert_allclose(trainer.pruner.scores(), own_losses(model, data), 1e-4, 1e-6)


def test_a_flattened_batch_is_scored_by_sample():
    model = gpt2(use_cache=False)
    own = {"data_collator": DataCollatorWithFlattening()}
    trainer = trainer_of(model, own=own, learning_rate=0, num_train_epochs=1)
    trainer.train()
    np.testing.assert_allclose(trainer.pruner.scores(), own_losses(model, texts()), 1e-4)


@pytest.mark.parametrize("call", ["train", "score"])
def test_compute_losses_may_give_scores_and_signals(call):
    class ByLength(PruningTrainer):
        def compute_losses(self, model, inputs):
            losses = super().compute_losses(model, inputs)
            lengths = inputs["cu_seq_lens_q"].diff()
            return losses._replace(scores=lengths, signals={"t": torch.zeros(len(lengths))})

    collator = DataCollatorWithFlattening(return_flash_attn_kwargs=True)
    own = {"data_collator": collator, "pruning": {"covariate": "t"}}
    trainer = trainer_of(gpt2(use_cache=False), kind=ByLength, own=own, num_train_epochs=2)
    getattr(trainer, call)()
    trainer.pruner.ensure_plan()
    assert trainer.pruner.scores().tolist() == [len(row["input_ids"]) for row in texts()]


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_without_pruning_it_trains_as_trainer_does(smoothing):
    options = {"per_device_train_batch_size": N, "label_smoothing_factor": smoothing}
    options |= {"num_train_epochs": 6, "warmup_steps": 2, "lr_scheduler_type": "cosine"}
    ours, theirs = gpt2(), gpt2()
    theirs.loss_type = "ForCausalLM"  # or Trainer counts each row's first label, which has no loss
    trainer_of(ours, own={"policy": "full"}, **options).train()
    trainer_of(theirs, kind=Trainer, **options).train()
    assert_same_weights(ours, theirs)


def one_weighted_step(batch, accumulation):
    options = {"per_device_train_batch_size": batch, "gradient_accumulation_steps": accumulation}
    trainer = trainer_of(gpt2(), own={"pruning": PRUNE_AT_ONCE}, num_train_epochs=1, **options)
    trainer.score()
    plan = trainer.pruner.ensure_plan()
    assert trainer.train().global_step == 1
    return trainer.model.state_dict(), list(zip(plan.ids, plan.weights.tolist(), strict=True))


def assert_is_the_weighted_token_mean(state, weighted):
    model, data = gpt2(), texts()
    assert {weight for _, weight in weighted} == {1, 2}
    tokens = [len(row["labels"]) - 1 for row in data]
    total = sum(weight * tokens[i] * loss_of(model, data[i]) for i, weight in weighted)
    (total / sum(tokens[i] for i, _ in weighted)).backward()
    torch.optim.SGD(model.parameters(), 0.1).step()
    torch.testing.assert_close(state, model.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize(("batch", "accumulation"), [(N, 1), (2, 11), (5, 8)])
def test_a_step_is_the_weighted_mean_over_its_tokens(batch, accumulation):
    assert_is_the_weighted_token_mean(*one_weighted_step(batch, accumulation))


def step_on_a_rank():
    return one_weighted_step(3, 4)


def test_two_processes_average_over_the_tokens_of_both():
    (state, first), (_, second) = in_processes(2, step_on_a_rank)
    assert_is_the_weighted_token_mean(state, first + second)


def test_another_model_may_give_the_scores():
    model, scorer = gpt2(dropout=0.5), gpt2(dropout=0.5, n_inner=8)
    before = copy.deepcopy(model)
    trainer = trainer_of(model, own={"pruning": PRUNE_AT_ONCE}, num_train_epochs=1)
    trainer.score(scorer)
    assert scorer.training
    assert trainer.pruner.ensure_plan().kept < N
    np.testing.assert_allclose(trainer.pruner.scores(), own_losses(scorer.eval(), texts()), 1e-4)
    assert_same_weights(model, before, 0)


def test_with_scores_given_first_the_default_prunes_a_run_of_one_epoch():
    trainer = trainer_of(gpt2(), own={"policy": None}, num_train_epochs=1)
    trainer.score()
    trainer.train()
    assert 0 < trainer.pruner.stats.spent < N


def test_evaluation_changes_no_score():
    quiet = trainer_of(gpt2())
    busy = trainer_of(gpt2(), own={"eval_dataset": texts()}, eval_strategy="steps", eval_steps=2)
    quiet.train(), busy.train()
    assert sum("eval_loss" in entry for entry in busy.state.log_history) > 3
    np.testing.assert_array_equal(busy.pruner.scores(), quiet.pruner.scores())


@pytest.mark.parametrize(
    "saving", [{"save_strategy": "epoch"}, {"save_strategy": "steps"}], ids=str
)
def test_every_checkpoint_resumes_to_the_same_bits_with_dropout(saving):
    options = {"optim": "adamw_torch", "learning_rate": 0.01, "gradient_accumulation_steps": 2}
    options |= {"warmup_steps": 2, "logging_steps": 1, "own": {"pruning": {"save": 0.2}}}
    unbroken = trainer_of(gpt2(0.2), save_steps=1, **saving, **options)
    unbroken.train()

    def history(trainer):
        return [
            (e["step"], e["epoch"], e["loss"]) for e in trainer.state.log_history if "loss" in e
        ]

    checkpoints = list(Path("out").glob("checkpoint-*"))
    assert len(checkpoints) >= 3
    for checkpoint in checkpoints:
        resumed = trainer_of(gpt2(0.2), **options)
        resumed.train(resume_from_checkpoint=str(checkpoint))
        assert_same_weights(resumed.model, unbroken.model, 0)
        assert history(resumed) == history(unbroken)


def test_drop_last_makes_whole_steps_of_a_known_number():
    trainer = trainer_of(gpt2(), own={"pruning": {"save": 0.25}}, dataloader_drop_last=True)
    assert trainer.pruner.total_steps == trainer.train().global_step == 12
    assert trainer.pruner.stats.spent == 48


def test_a_callback_may_end_epochs_and_the_run():
    class Impatient(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_epoch_stop = state.global_step == 2
            control.should_training_stop = state.global_step == 5

    trainer = trainer_of(gpt2(), own={"callbacks": [Impatient()]})
    assert trainer.train().global_step == 5
    assert (trainer.pruner.epoch, trainer.pruner.stats.spent) == (2, 20)


def test_training_again_starts_a_new_run():
    trainer = trainer_of(gpt2(), own={"policy": "random"}, disable_tqdm=False)
    assert trainer.train().global_step == trainer.train().global_step == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_steps": 5, "own": {"pruning": {"save": 0.5}}}, "lower max_steps"),
        ({"own": {"pruning": {"epochs": 2, "policy": "auto"}}}, "pass num_train_epochs="),
        ({"max_steps": 5, "own": {"pruning": {"steps": 6}}}, "leave out steps"),
        ({"train_sampling_strategy": "group_by_length"}, "train_sampling_strategy"),
        ({"auto_find_batch_size": True, "own": {"pruning": {"step_size": 4}}}, "may change it"),
        ({"dataloader_in_order": False}, "in_order"),
        ({"own": {"pruning": {"step_size": 6}}}, "step_size must be 4"),
    ],
)
def test_refused_arguments(options, message):
    with pytest.raises(ArgumentError, match=message):
        trainer_of(gpt2(), **options).train()


def test_a_comparison_takes_a_trainer(tmp_path):
    def train(pruning):
        epochs, own = pruning.pop("epochs"), {"policy": pruning.pop("policy"), "pruning": pruning}
        result = trainer_of(gpt2(), own=own, num_train_epochs=epochs).train()
        return {"test": result.training_loss}

    found = compare(train, epochs=2, save=0.25, lengths=[], seeds=1, folder=tmp_path)
    assert (
        found.policies[0].cost
        == found.unpruned[0].cost
        == pytest.approx(0.75 * found.full.cost, abs=1)
    )


def test_a_scheduler_that_counts_steps_is_refused():
    model = gpt2()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, 0, 18)
    with pytest.raises(ArgumentError, match="ProgressLR"):
        trainer_of(model, own={"optimizers": (optimizer, scheduler)}).train()


def test_overrides_that_bypass_the_pruner_are_refused():
    class OwnLoss(PruningTrainer):
        compute_loss = Trainer.compute_loss

    class OwnLoader(PruningTrainer):
        get_train_dataloader = Trainer.get_train_dataloader

    with pytest.raises(OrderError, match="override compute_losses"):
        trainer_of(gpt2(), kind=OwnLoss).train()
    with pytest.raises(ArgumentError, match="has no ids"):
        trainer_of(gpt2(), kind=OwnLoader).train()


def test_a_checkpoint_of_a_plain_trainer_is_refused():
    trainer_of(gpt2(), kind=Trainer, num_train_epochs=1, save_strategy="epoch").train()
    with pytest.raises(CheckpointError, match="from_pretrained"):
        trainer_of(gpt2()).train(resume_from_checkpoint=True)


def dropping(rows):
    rows = [row for row in rows if len(row["input_ids"]) % 2]
    return pad(rows) if rows else None


def sorting_in_place(rows):
    rows.sort(key=lambda row: len(row["input_ids"]))
    return pad(rows)


@pytest.mark.parametrize(
    "collator", [dropping, sorting_in_place, lambda rows: pad(rows[::-1])], ids=lambda f: f.__name__
)
def test_scores_follow_samples_that_the_collator_drops_or_sorts(collator):
    model, options = gpt2(), {"per_device_train_batch_size": 2, "num_train_epochs": 1}
    trainer = trainer_of(model, own={"data_collator": collator}, learning_rate=0, **options)
    assert trainer.train().global_step == 11
    expected = own_losses(model, texts())
    if collator is dropping:
        expected[[len(row["input_ids"]) % 2 == 0 for row in texts()]] = np.nan
    np.testing.assert_allclose(trainer.pruner.scores(), expected, 1e-4)
    assert trainer.pruner.stats.spent == N


def test_a_run_that_skips_batches_resumes_where_it_was():
    class Skipping(PruningTrainer):
        def training_step(self, model, inputs, *arguments):
            if self.state.global_step == 1:  # as after running out of memory
                return torch.tensor(0.0)
            return super().training_step(model, inputs, *arguments)

    unbroken = trainer_of(gpt2(), kind=Skipping, save_strategy="steps", save_steps=3)
    unbroken.train()
    resumed = trainer_of(gpt2(), kind=Skipping)
    resumed.train(resume_from_checkpoint="out/checkpoint-3")
    assert_same_weights(resumed.model, unbroken.model, 0)


def test_drop_last_with_less_data_than_a_step_takes_a_step_an_epoch():
    options = {"dataloader_drop_last": True, "gradient_accumulation_steps": 8}
    trainer = trainer_of(gpt2(), own={"policy": "full"}, **options)
    assert trainer.train().global_step == trainer.state.max_steps == 3
    assert trainer.pruner.stats.spent == 3 * 20


@pytest.mark.parametrize(
    ("batch", "kept", "batch_norm", "steps", "smallest", "rows"),
    [(3, 22, False, 8, 2, 22), (2, 21, True, 11, 2, 22), (2, 21, False, 11, 1, 21)],
)
def test_a_last_sample_is_repeated_only_for_batch_norm(
    batch, kept, batch_norm, steps, smallest, rows
):
    model, sizes = gpt2(), []
    if batch_norm:
        model.norm = torch.nn.BatchNorm1d(1, affine=False)
    model.lm_head.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    options = {"per_device_train_batch_size": batch, "num_train_epochs": 1}
    trainer = trainer_of(model, texts()[:kept], own={"policy": "full"}, **options)
    assert trainer.train().global_step == trainer.state.max_steps == steps
    assert (min(sizes), sum(sizes), trainer.pruner.stats.spent) == (smallest, rows, kept)


class Rows(list):
    """Notes what it is told and asked for."""

    def __init__(self, rows):
        super().__init__(rows)
        self.epochs, self.asked = [], []

    def set_epoch(self, epoch):
        self.epochs.append(epoch)

    def __getitem__(self, index):
        self.asked.append(index)
        return super().__getitem__(index)


class Rates(TrainerCallback, list):
    def on_optimizer_step(self, *_, optimizer, **__):
        self.append(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize("pruning", [{}, {"save": 0}], ids=str)
def test_a_finished_run_resumes_with_more_epochs(pruning):
    own, data, rates = {"policy": "full", "pruning": pruning}, Rows(texts()), Rates()
    trainer_of(gpt2(), data, own=own, save_strategy="epoch").train()
    longer = trainer_of(gpt2(), data, own=own | {"callbacks": [rates]}, num_train_epochs=5)
    assert longer.train(resume_from_checkpoint=True).global_step == 30
    assert (longer.state.epoch, longer.pruner.stats.spent) == (5, 5 * N)
    assert rates[0] == pytest.approx(0.1 * 2 / 5)
    assert data.epochs == [0, 1, 2, 3, 4]


def test_one_trainer_serves_each_fold_and_seed_as_a_new_one_would():
    def train(trainer):
        trainer.train()
        return trainer.train_dataset.asked, trainer.model.state_dict(), trainer.pruner.scores()

    reused = trainer_of(None, own={"model_init": lambda: gpt2()})
    orders = []
    for rows, seed in [(slice(12), 1), (slice(12), 2), (slice(4, N), 2)]:
        reused.train_dataset, reused.args.seed = Rows(texts()[rows]), seed
        fresh = trainer_of(gpt2(), Rows(texts()[rows]), seed=seed)
        (order, *result), (expected_order, *expected) = train(reused), train(fresh)
        assert order == expected_order
        torch.testing.assert_close(result, expected, atol=0, rtol=0)
        orders.append(order)
    assert orders[0] != orders[1]


def test_scores_and_columns_outlast_a_change_of_arguments():
    trainer = trainer_of(gpt2(), own={"pruning": PRUNE_AT_ONCE}, num_train_epochs=1)
    trainer.pruner.attach("length", np.arange(N))
    trainer.score()
    trainer.args.seed = 5
    trainer.train()
    assert trainer.pruner.stats.spent < N
    assert list(trainer.pruner.columns) == ["length"]
    trainer.score()
    trainer.train()
    assert trainer.pruner.stats.spent < N


def test_a_progress_schedule_starts_again_with_the_run():
    model, rates = gpt2(), Rates()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    own = {"policy": "full", "optimizers": (optimizer, None), "callbacks": [rates]}
    trainer = trainer_of(model, own=own, num_train_epochs=1)
    trainer.lr_scheduler = ProgressLR(optimizer, trainer.pruner, linear())
    trainer.train(), trainer.train()
    assert rates == pytest.approx([0.1 * (1 - 4 * step / N) for step in range(6)] * 2)
