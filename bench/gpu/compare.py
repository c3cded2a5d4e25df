"""Prints the GPU benchmark: a step from C, and the other kernels beside a copy."""

import argparse
import json
import subprocess
import sys
from typing import Any

Figures = dict[str, Any]


def read_figures(*command: object) -> list[Figures]:
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{command[0]} ended with status {result.returncode}\n{result.stdout}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def print_steps(ours: Figures) -> None:
    print(f"A step of {ours['batch']} losses, of {ours['samples']:,} samples")
    print(f"  billhook from C, ids on the GPU   {ours['seconds'] * 1e6:8.2f} us")
    print(f"  billhook from C, sending the ids  {ours['seconds_with_ids'] * 1e6:8.2f} us")


def print_tokens(cases: list[Figures]) -> None:
    print("\nMasked losses a token (the aim is 80% of a copy's bandwidth)")
    print(f"  {'type':<9}{'rows':>10}{'length':>13}{'us':>10}{'GB/s':>8}{'copy':>8}{'share':>7}")
    for case in cases:
        ours, copy = case["bytes_a_second"], case["copied_a_second"]
        print(
            f"  {case['type']:<9}{case['rows']:>10,}{case['length']:>13,}"
            f"{case['seconds'] * 1e6:>10.1f}{ours / 1e9:>8.0f}{copy / 1e9:>8.0f}{ours / copy:>7.0%}"
        )


def print_masks(cases: list[Figures]) -> None:
    print("\nApplying a sparsity mask (the aim is at most 1.5 times a copy's time)")
    print(f"  {'type':<9}{'weights':>13}{'us':>10}{'copy':>10}{'ratio':>7}")
    for case in cases:
        ours, copy = case["seconds"], case["copy_seconds"]
        print(
            f"  {case['type']:<9}{case['weights']:>13,}"
            f"{ours * 1e6:>10.1f}{copy * 1e6:>10.1f}{ours / copy:>7.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="measure_gpu and its options")
    command = parser.parse_args().command
    if not command:
        parser.error("name the measure_gpu program")
    steps, *cases = read_figures(*command)
    print_steps(steps)
    print_tokens([case for case in cases if "rows" in case])
    print_masks([case for case in cases if "weights" in case])


if __name__ == "__main__":
    main()
