"""Runs the Python in the README and the docs.

A page's blocks run in order, as one program, in an empty folder. They are:

    ```python              run as it stands
    ```diff python         run without its "-" lines
    <!-- python ... -->    run but not shown, for setting up; the markers take a line each

The program starts with the names of `ordinary_program`, and imports billhook itself.
"""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"^( *)(```py(?:thon)?|```diff python|<!-- python)\n(.*?)^\1(?:```|-->)$",
    re.DOTALL | re.MULTILINE,
)


def ordinary_program():
    torch.manual_seed(0)
    x = torch.randn(1024, 8)
    model = torch.nn.Linear(8, 4)
    return {
        "np": np,
        "torch": torch,
        "F": torch.nn.functional,
        "DataLoader": DataLoader,
        "dataset": TensorDataset(x, x[:, :4].argmax(1)),
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), lr=0.1),
    }


def blocks(text):
    """Each block's code, at its own line numbers."""
    for match in BLOCK.finditer(text):
        indent, opening, body = match.groups()
        lines = [line.removeprefix(indent) for line in body.splitlines()]
        if "diff" in opening:
            lines = ["" if line.startswith("-") else line[1:] for line in lines]
        yield "\n" * text.count("\n", 0, match.start(3)) + "\n".join(lines)


def run(page):
    names = {"__name__": "__main__", **ordinary_program()}
    for code in blocks(page.read_text()):
        exec(compile(code, page, "exec"), names)
    return names


PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page):
    run(page)


def test_each_kind_of_block_is_run_and_no_other():
    page = Path("page.md")
    page.write_text(
        "<!-- python\nsteps = [1]\n-->\n"
        "```sh\nexit 1\n```\n"
        "- In a list:\n  ```python\n  steps += [2]\n  ```\n"
        "```diff python\n-steps += [0]\n+steps += [3]\n steps += [4]\n```\n"
    )
    assert run(page)["steps"] == [1, 2, 3, 4]
