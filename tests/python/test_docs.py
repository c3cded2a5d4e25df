"""Runs the code in the README and the docs. A page's blocks run in order, in one empty folder.

    ```python        as one program, which starts with the names of `ordinary_program`
    ```diff python   the same, without its "-" lines
    ```lua           through `billhook check`
    ```c             compiled against the public headers, and run; ```c gpu is only linked
    ```sh            by bash, with `billhook` on the path. doc_shell.sh lists what is only checked
    ```console       the same for its "$" lines, which must print the others; "..." is any text

A file name after the language also saves the block under that name. A block between `<!-- LANGUAGE`
and `-->` is not shown, and sets things up; hidden Lua is only saved. A hidden C or Lua block with a
line BLOCK is a frame: later blocks that are not whole programs take the place of that line.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ.get("BILLHOOK", ROOT / "build/billhook")).resolve()
LIBRARY = Path(os.environ.get("BILLHOOK_LIBRARY", ROOT / "build/libbillhook.so")).resolve()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(r"^( *)(```|<!-- )([\w. -]*)\n(.*?)^\1(?:```|-->)$", re.DOTALL | re.MULTILINE)
WHOLE_PROGRAM = {"c": r"\bmain\(", "lua": r"(?m)^return\b"}
ONLY_SHOWN = {"cmake", "csv", "json", "text"}

PKG_CONFIG = f"""Name: billhook
Description: this build
Version: 0
Cflags: -I"{ROOT}/engine/include"
Libs: "{LIBRARY}" -Wl,-rpath,"{LIBRARY.parent}"
"""


def ordinary_program():
    import numpy as np
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    x = torch.randn(1024, 8)
    model = torch.nn.Linear(8, 4)
    return {
        "__name__": "__main__",
        "np": np,
        "torch": torch,
        "F": torch.nn.functional,
        "DataLoader": DataLoader,
        "dataset": TensorDataset(x, x[:, :4].argmax(1)),
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), lr=0.1),
    }


def shell(script):
    Path("billhook.pc").write_text(PKG_CONFIG)
    return subprocess.run(
        ["bash", "-c", f'. "$CHECKOUT/tests/python/doc_shell.sh"\n{script}'],
        env={
            **os.environ,
            "CHECKOUT": str(ROOT),
            "PATH": f"{COMMAND.parent}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(Path.cwd()),
            "PYTHON": sys.executable,
            "PYTHONPATH": str(ROOT / "python"),
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


def run_shell(script, where):
    result = shell(script.replace(" && ", "; "))  # set -e overlooks a failure before &&
    assert result.returncode == 0, f"{where}\n{script}\n{result.stdout}"


def run_console(session, where):
    for exchange in re.split(r"(?m)^\$ ", session)[1:]:
        command, *shown = exchange.replace("\\\n", "").strip().splitlines()
        if not shown:
            run_shell(command, where)
            continue
        output = shell(command).stdout
        for line in filter(None, shown):
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"(?m)^{pattern}$", output), f"{where}: no {line!r} in\n{output}"


def run_c(code, where, needs_gpu):
    Path("block.c").write_text(code)
    flags = "-std=c11 -Wall -Werror -Wno-unused $(pkg-config --cflags --libs billhook) -lm"
    run_shell(f"cc block.c -o block {flags}" + ("" if needs_gpu else "\n./block"), where)


def run_lua(code, where):
    Path("block.lua").write_text(code)
    run_shell("billhook check block.lua", where)


def run(page):
    """Runs a page, and returns the names that its Python has set."""
    text = page.read_text()
    names, frames = {}, {}
    for match in BLOCK.finditer(text):
        indent, opening, label, body = match.groups()
        language, _, detail = label.partition(" ")
        line = text.count("\n", 0, match.start(4))
        where, hidden = f"{page.name}:{line}", opening != "```"
        code = re.sub(f"(?m)^{indent}", "", body)

        if label == "diff python":
            language, code = "python", re.sub(r"(?m)^(-.*|.)", "", code)
        if language in WHOLE_PROGRAM:
            if hidden and "BLOCK" in code:
                frames[language] = code
                continue
            if not re.search(WHOLE_PROGRAM[language], code):
                code = frames.get(language, "BLOCK").replace("BLOCK", code)
        if "." in detail:
            Path(detail).write_text(code)

        if language == "python":
            names = names or ordinary_program()
            exec(compile("\n" * line + code, page, "exec"), names)
        elif language == "sh":
            run_shell(code, where)
        elif language == "console":
            run_console(code, where)
        elif language == "c":
            run_c(code, where, needs_gpu=detail == "gpu")
        elif language == "lua":
            if not hidden:
                run_lua(code, where)
        else:
            assert language in ONLY_SHOWN, f"{where}: no rule for a block of {language!r}"
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page):
    run(page)
    targets = set(re.findall(r"`make ([a-z][a-z-]*)[ `]", page.read_text()))
    run_shell(f"make {' '.join(targets)}", page.name)


def run_text(text):
    Path("page.md").write_text(text)
    return run(Path("page.md"))


def test_python_blocks_are_one_program():
    names = run_text(
        "<!-- python\nsteps = [1]\n-->\n"
        "```text\nsteps = []\n```\n"
        "- In a list:\n  ```python\n  steps += [2]\n  ```\n"
        "```diff python\n-steps += [0]\n+steps += [3]\n steps += [4]\n```\n"
    )
    assert names["steps"] == [1, 2, 3, 4]


def test_blocks_share_a_folder_and_fragments_get_their_frame():
    run_text(
        "```csv a.csv\n1\n```\n"
        "<!-- c\n#include <stdio.h>\nint main(void) {\n"
        'FILE *f = fopen("a.csv", "a");\nBLOCK\n}\n-->\n'
        '```c\nfputs("2", f);\n```\n'
        "```sh\nmpirun -n 2 cp a.csv b.csv\n```\n"
    )
    assert Path("b.csv").read_text() == "1\n2"


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("c", "int main(void) { return 1; }", "./block"),
        ("c gpu", "int main(void) { return bh_absent(); }", "implicit"),
        ("lua", "return { plan = function(ctx) return ctx:al() end }", "all"),
        ("sh", "false | cat\ntrue", "false"),
        ("sh", "make absent", "No rule"),
        ("sh", "make demo POLCY=full", "nothing reads"),
        ("sh", "pip install '.[torch,absent]'", "no extra absent"),
        ("sh", "python examples/absent.py", "there is no"),
        ("sh", "python examples/lottery_ticket.py --absent", "has no --absent"),
        ("sh", "sudo --version", "may not run"),
        ("console", "$ echo one two\none ... three", "no 'one"),
        ("bash", "true", "no rule"),
    ],
)
def test_a_wrong_block_fails(language, code, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_text(f"```{language}\n{code}\n```\n")
