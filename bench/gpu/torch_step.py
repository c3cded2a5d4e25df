"""Times a step of loss-based pruning as it is usually written in PyTorch, and prints JSON.

InfoBatch's reference code (Qin et al., 2024) keeps scores and weights on the CPU. Each step it
sends the batch's weights and ids to the GPU, and fetches ids and losses, which waits for the GPU.
"""

import argparse
import json
import statistics
import time

import torch

ROUNDS = 9
STEPS = 500


def time_step(samples: int, batch: int, device: torch.device) -> float:
    scores = torch.zeros(samples)
    weights = torch.ones(samples)
    batches = torch.split(torch.randperm(samples), batch)[:STEPS]
    losses = torch.rand(batch, device=device)

    def step(ids: torch.Tensor) -> torch.Tensor:
        factors = weights[ids].to(device)
        sent_ids = ids.to(device)
        unweighted = losses.detach().clone()
        scores[sent_ids.cpu()] = unweighted.cpu()
        return losses.mul_(factors).mean()

    def time_round() -> float:
        began = time.perf_counter()
        for ids in batches:
            mean = step(ids)
        mean.item()
        return (time.perf_counter() - began) / len(batches)

    time_round()
    return statistics.median(time_round() for _ in range(ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=int)
    parser.add_argument("batch", type=int)
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    args = parser.parse_args()
    seconds = time_step(args.samples, args.batch, args.device)
    print(json.dumps({"version": torch.__version__, "seconds": seconds}))


if __name__ == "__main__":
    main()
