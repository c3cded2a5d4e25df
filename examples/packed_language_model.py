#!/usr/bin/env python3
"""Prunes and packs: a small byte-level transformer, on the paragraphs of the system's licences.

Start it with torchrun for several ranks.
"""

import argparse
import os
import random
import re
from pathlib import Path

import billhook.torch
import torch
import torch.distributed as dist
import torch.nn.functional as F
from billhook.torch import PackCollate, PackedBatch, PackSampler, mean_count
from torch import Tensor, nn
from torch.utils.data import DataLoader

WIDTH, HEADS = 64, 4


def read_paragraphs(folder: Path, longest: int) -> list[list[int]]:
    """Each distinct one as its bytes, in random order."""
    text = b"\n\n".join(path.read_bytes() for path in folder.iterdir() if path.is_file())
    found = {b" ".join(part.split())[:longest] for part in re.split(rb"\n\s*\n", text)}
    paragraphs = [list(paragraph) for paragraph in sorted(found) if len(paragraph) > 1]
    random.Random(0).shuffle(paragraphs)
    return paragraphs


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, allowed: Tensor) -> Tensor:
        query, key, value = self.project(x).view(1, len(x), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        # On a GPU, a varlen kernel takes batch.cu_seqlens instead, and skips what the mask hides.
        mixed = F.scaled_dot_product_attention(query, key, value, attn_mask=allowed)
        x = x + self.merge(mixed[0].transpose(0, 1).flatten(1))
        return torch.add(x, self.feed(x))


class Model(nn.Module):
    def __init__(self, context: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(256, WIDTH)
        self.positions = nn.Embedding(context, WIDTH)
        nn.init.normal_(self.positions.weight, std=0.1)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))

    def forward(self, batch: PackedBatch) -> Tensor:
        """Each token's loss. No sample sees another."""
        x = self.tokens(batch.input_ids) + self.positions(batch.position_ids)
        allowed = batch.attention_mask()
        for block in self.blocks:
            x = block(x, allowed)
        return F.cross_entropy(self.head(x), batch.targets, reduction="none")


def train(model: nn.Module, samples: list[list[int]], arguments: argparse.Namespace) -> None:
    pruner = billhook.torch.Pruner(samples, arguments.policy, epochs=arguments.epochs)
    lengths = [len(sample) for sample in samples]
    sampler = PackSampler(lengths, max_tokens=arguments.max_tokens, pruner=pruner)
    collate = pruner.collate(PackCollate())
    loader = DataLoader(pruner.dataset, batch_sampler=sampler, collate_fn=collate)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scheduler = billhook.torch.ProgressLR(optimizer, pruner)

    for epoch in pruner.epochs():
        for ids, batch in loader:
            count = mean_count(batch.mask.sum())
            losses = model(batch)
            loss = pruner.update(ids, losses, offsets=batch.offsets, mask=batch.mask, count=count)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
        if pruner.shard == 0 and (packing := sampler.packing) is not None:
            print(
                f"epoch {epoch}: {packing.samples} samples in {packing.packs} packs "
                f"(at least {packing.lower_bound}), {packing.token_dist_ratio:.1%} waiting"
            )
    pruner.close()


@torch.no_grad()
def evaluate(model: nn.Module, samples: list[list[int]], max_tokens: int) -> float:
    lengths = [len(sample) for sample in samples]
    packs = PackSampler(lengths, max_tokens=max_tokens, shard=0, shards=1)
    batches = [PackCollate()([samples[index] for index in pack]) for pack in packs]
    return float(torch.cat([model(batch)[batch.mask] for batch in batches]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="auto", help="a built-in name or a .lua file")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=512, help="in a pack")
    parser.add_argument("--paragraphs", type=int, help="the most to use")
    parser.add_argument(
        "--text",
        type=Path,
        default=Path("/usr/share/common-licenses"),
        help="a folder of text files",
    )
    arguments = parser.parse_args()
    try:
        samples = read_paragraphs(arguments.text, arguments.max_tokens)[: arguments.paragraphs]
    except OSError as error:
        parser.exit(1, f"{error}\n")
    if len(samples) < 10:
        parser.exit(1, f"there are only {len(samples)} paragraphs, and it takes 10\n")
    held_out, training = samples[: len(samples) // 10], samples[len(samples) // 10 :]

    torch.manual_seed(0)
    model = Model(arguments.max_tokens)
    before = evaluate(model, held_out, arguments.max_tokens)
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
        train(nn.parallel.DistributedDataParallel(model), training, arguments)
        dist.destroy_process_group()
    else:
        train(model, training, arguments)
    if os.environ.get("RANK", "0") == "0":
        after = evaluate(model, held_out, arguments.max_tokens)
        print(f"held-out loss {before:.3f} -> {after:.3f}")


if __name__ == "__main__":
    main()
