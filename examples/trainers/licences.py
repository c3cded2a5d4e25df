"""A small text that every Debian system has, cut into blocks of tokens."""

import argparse
import random
from pathlib import Path

from transformers import AutoTokenizer

Blocks = list[dict[str, list[int]]]


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    parser.add_argument("--blocks", type=int, default=160, help="the most to use")
    parser.add_argument("--length", type=int, default=48, help="tokens in a block")
    parser.add_argument("--output", default="fine-tuned", help="the folder for checkpoints")
    return parser


def load(args: argparse.Namespace) -> tuple[Blocks, Blocks]:
    """The training blocks, and a fifth that is held out."""
    text = " ".join(args.text.read_text().split())
    tokens = AutoTokenizer.from_pretrained(args.model)(text, verbose=False)["input_ids"]
    starts = range(0, len(tokens) - args.length + 1, args.length)[: args.blocks]
    rows = [tokens[start : start + args.length] for start in starts]
    random.Random(0).shuffle(rows)
    blocks = [{"input_ids": row, "labels": row} for row in rows]
    return blocks[len(blocks) // 5 :], blocks[: len(blocks) // 5]
