"""Compares PruningGRPOTrainer with TRL's GRPOTrainer, on a small language model that learns to add.

A prompt is a sum below 1,000, and a right answer gets a reward of 1. The model is first trained on
other sums, few of which have a carry, so it finds some prompts easy and some hard. Each arm has its
learning rate chosen on the validation set, and is then tested with other seeds.
"""

import copy
import functools
import random
import statistics
import tempfile
from typing import Any

import datasets
import huggingface_hub.constants
import tokenizers
import torch
import transformers
from billhook.trl import PruningGRPOTrainer
from suite.draws import UNIFORM, Length, Result, compare
from torch import Tensor
from trl import GRPOConfig, GRPOTrainer

PROMPTS, DRAW, ROLLOUTS, STEPS = 640, 32, 8, 120
HELD_OUT = 2_000  # for validation, and as many for the test
WARMED_UP = 40  # the validation reward, in percent, at which supervised training stops
SYMBOLS = "_.0123456789+="  # the first two are the padding and the end
RARITY = 0.03  # each carry makes a sum so much rarer in supervised training
ANSWER = 3  # digits


def carries(a: int, b: int) -> int:
    return sum(a % 10**place + b % 10**place >= 10**place for place in range(1, ANSWER + 1))


@functools.cache
def problems() -> dict[str, list[str]]:
    """Such as "385+047=234": an answer starts with its last digit. None is in two parts."""
    choose = random.Random(0)
    pairs = [(a, b) for a in range(10**ANSWER) for b in range(min(a + 1, 10**ANSWER - a))]
    choose.shuffle(pairs)
    parts = {
        "validation": pairs[:HELD_OUT],
        "test": pairs[HELD_OUT : 2 * HELD_OUT],
        "prompts": pairs[-PROMPTS:],
        "labelled": [
            pair
            for pair in pairs[2 * HELD_OUT : -PROMPTS]
            if choose.random() < RARITY ** carries(*pair)
        ],
    }
    return {
        name: [
            "{:03}+{:03}=".format(*choose.sample(pair, 2)) + f"{sum(pair):03}"[::-1]
            for pair in part
        ]
        for name, part in parts.items()
    }


def tokenizer() -> Any:
    core = tokenizers.Tokenizer(tokenizers.models.BPE({s: i for i, s in enumerate(SYMBOLS)}, []))
    core.decoder = tokenizers.decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token=".", pad_token="_")


@functools.cache
def tokens(part: str) -> Tensor:
    return torch.tensor([[SYMBOLS.index(symbol) for symbol in text] for text in problems()[part]])


def log_chances(model: Any, rows: Tensor) -> Tensor:
    """Of each row's right answer."""
    logits: Tensor = model(rows[:, :-1]).logits[:, -ANSWER:]
    return logits.log_softmax(2).gather(2, rows[:, -ANSWER:, None]).sum((1, 2))


@torch.no_grad()
def expected_reward(model: Any, part: str) -> float:
    return 100 * float(log_chances(model, tokens(part)).exp().mean())


@functools.cache
def starting_model() -> Any:
    """One for all seeds, as a pretrained model is."""
    torch.manual_seed(0)
    size = {"vocab_size": len(SYMBOLS), "n_positions": 16, "n_embd": 48, "n_layer": 2, "n_head": 4}
    no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    ends = {"bos_token_id": None, "eos_token_id": 1, "pad_token_id": 0}
    options: dict[str, Any] = {**size, **no_dropout, **ends}
    config = transformers.GPT2Config(
        **options, n_inner=96, activation_function="relu", initializer_range=0.1
    )
    model = transformers.GPT2LMHeadModel(config)
    optimizer = torch.optim.Adam(model.parameters(), 0.003, fused=True)
    labelled = tokens("labelled")
    while expected_reward(model, "validation") < WARMED_UP:
        for rows in torch.randint(len(labelled), (25, 64)):
            optimizer.zero_grad()
            torch.autograd.backward(-log_chances(model, labelled[rows]).mean())
            optimizer.step()
    return model


def is_right(completions: list[str], answer: list[str], **_: object) -> list[float]:
    return [float(given == right) for given, right in zip(completions, answer, strict=True)]


def train(_task: str, policy: str, length: Length, rate: float, seed: int) -> Result:
    model = copy.deepcopy(starting_model())
    prompts = datasets.Dataset.from_list(
        [{"prompt": text[:-ANSWER], "answer": text[-ANSWER:]} for text in problems()["prompts"]]
    )
    kind: Any = (
        GRPOTrainer if policy == UNIFORM else functools.partial(PruningGRPOTrainer, policy=policy)
    )
    with tempfile.TemporaryDirectory() as folder:
        args = GRPOConfig(
            folder,
            max_steps=length.steps,
            learning_rate=rate,
            seed=seed,
            per_device_train_batch_size=length.draw * ROLLOUTS,
            num_generations=ROLLOUTS,
            max_completion_length=ANSWER,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            save_strategy="no",
            logging_steps=1,
            disable_tqdm=True,
        )
        trainer = kind(model, is_right, args, prompts, processing_class=tokenizer())
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    wasted = statistics.mean(log["frac_reward_zero_std"] for log in trainer.state.log_history[:-1])
    return Result(
        expected_reward(model, "validation"), expected_reward(model, "test"), 100 * wasted
    )


if __name__ == "__main__":
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL reports each trainer it makes
    transformers.logging.set_verbosity_error()
    compare(__doc__, train, {"sums": 0.002}, Length(STEPS, DRAW))
