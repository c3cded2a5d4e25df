"""What is special to Hugging Face's Trainer, on tiny models of the real classes."""

import copy
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
import transformers
from billhook import ArgumentError, CheckpointError, OrderError
from billhook.transformers import PruningTrainer
from processes import in_processes
from transformers import DataCollatorWithFlattening, Trainer, TrainerCallback
from with_transformers import arguments

N = 22
PRUNE_AT_ONCE = {"params": {"delta": 1}}


def gpt2(dropout=0.0, kind=transformers.GPT2LMHeadModel, **options):
    torch.manual_seed(0)
    dropouts = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], dropout)
    size = {"vocab_size": 32, "n_positions": 16, "n_embd": 16, "n_layer": 1, "n_head": 2}
    tokens = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.GPT2Config(**size, **dropouts, **tokens, initializer_range=0.3, **options)
    return kind(config)


def t5():
    torch.manual_seed(0)
    size = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**size, dropout_rate=0.0, decoder_start_token_id=0)
    return transformers.T5ForConditionalGeneration(config)


def texts(label=lambda tokens: tokens):
    rng = np.random.default_rng(0)
    rows = [rng.integers(1, 32, rng.integers(3, 13)).tolist() for _ in range(N)]
    return [{"input_ids": row, "labels": label(row), "source": "unused"} for row in rows]


def pad(rows):
    assert all(row.keys() == {"input_ids", "labels"} for row in rows)

    def column(name, filler):
        values = [torch.tensor(row[name]) for row in rows]
        if values[0].ndim == 0:
            return torch.stack(values)
        return torch.nn.utils.rnn.pad_sequence(values, batch_first=True, padding_value=filler)

    ids = column("input_ids", 0)
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": column("labels", -100)}


def trainer_of(model, data=None, *, kind=PruningTrainer, own=None, **options):
    plain = {"optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0, "num_train_epochs": 3}
    args = arguments(**plain | {"per_device_train_batch_size": 4} | options)
    return kind(model, args, train_dataset=data or texts(), **{"data_collator": pad, **(own or {})})


def own_losses(model, data):
    """The model's own loss for each sample alone."""
    with torch.no_grad():
        return np.array([loss_of(model, row).item() for row in data])


def loss_of(model, row):
    return model(**pad([{name: row[name] for name in ("input_ids", "labels")}])).loss


def assert_same_weights(model, other, tolerance=1e-5):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), atol=tolerance, rtol=0)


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
        ({"max_steps": 5}, "leave out max_steps"),
        ({"num_train_epochs": 1.5}, "must be whole"),
        ({"train_sampling_strategy": "group_by_length"}, "train_sampling_strategy"),
        ({"auto_find_batch_size": True}, "auto_find_batch_size"),
        ({"dataloader_in_order": False}, "in_order"),
        ({"own": {"compute_loss_func": print}}, "override compute_losses"),
        ({"own": {"pruning": {"step_size": 6}}}, "step_size must be 4"),
    ],
)
def test_refused_arguments(options, message):
    with pytest.raises(ArgumentError, match=message):
        trainer_of(gpt2(), **options).train()


def test_a_scheduler_that_counts_steps_is_refused():
    model = gpt2()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, 0, 18)
    with pytest.raises(ArgumentError, match="ProgressLR"):
        trainer_of(model, own={"optimizers": (optimizer, scheduler)}).train()


def test_a_model_with_another_loss_is_refused():
    model = gpt2()
    model.loss_function = lambda logits, *_, **__: logits.square().mean()
    with pytest.raises(ArgumentError, match="computes something else"):
        trainer_of(model).train()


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
