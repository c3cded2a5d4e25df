"""`make compare`, mostly on a trainer that only pretends, and notes what it was asked to train."""

import gzip
import json
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from comparison import __main__ as command
from comparison import tables
from comparison.entrants import ComparisonError

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BILLHOOK_LIBRARY", ROOT / "build/libbillhook.so")).parent
DEMO = BUILD / "examples/fashion_mnist"

PRETENDER = """
import json, os, sys, time
flags = dict((*word[2:].split("=", 1), True)[:2] for word in sys.argv[1:])
policy = os.path.basename(flags["policy"])
for seed in range(int(flags["seed"]), int(flags["seed"]) + int(flags["seeds"])):
    if os.path.exists(f"fail-{seed}"):
        sys.exit("broken")
    if os.path.exists(f"interrupt-{seed}"):
        time.sleep(60)
    with open("trained", "a") as log:
        print(json.dumps({**flags, "policy": policy, "seed": seed}), file=log)
    accuracy = {"band": 0.9, "seta": 0.7}.get(policy, 0.8) + seed / 100
    accuracy += 0.05 * ("save" not in flags) + 0.001 * ("normalize-weights" in flags)
    samples = round(1000 * (1 - float(flags.get("save", 0)))) + (policy == "static")
    weighted = policy == "infobatch" and seed != 1
    run = {"seed": seed, "accuracy": accuracy, "samples": samples, "weighted": weighted}
    print(json.dumps(run), flush=True)
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'python'}:{ROOT / 'examples'}")
    Path("trainer.py").write_text(PRETENDER)
    Path("my.lua").write_text("return { plan = function(ctx) return ctx:all() end }")


def words(*more):
    return ["--trainer=trainer.py", "--data=.", "--seeds=3", *map(str, more)]


def compare(*more):
    return command.compare(command.parse_arguments(words(*more)))


def trained():
    """The runs since the last call."""
    log = Path("trained")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def rows(report):
    lines = [line for line in report.splitlines() if line.startswith("| `")]
    return [[cell.strip(" `") for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def test_the_table_has_the_baselines_and_says_what_is_noise():
    report = compare("seta", "infobatch", "band", "--save", 0.3)
    assert "Test accuracy, seeds 0 to 2. Unpruned, on 1,000 samples: 86.00 ± 1.00" in report
    assert "30% saved: 700 samples" in report
    assert rows(report) == [
        ["full", "either", "81.00 ± 1.00", "", "+0.00 noise", "-5.00 worse"],
        ["random:ratio=0.3", "either", "81.00 ± 1.00", "+0.00 noise", "", "-5.00 worse"],
        ["band", "either", "91.00 ± 1.00", "+10.00 better", "+10.00 better", "+5.00 better"],
        ["infobatch", "on", "81.07 ± 1.00", "+0.07 noise", "+0.07 noise", "-4.93 worse"],
        ["infobatch", "off", "81.00 ± 1.00", "+0.00 noise", "+0.00 noise", "-5.00 worse"],
        ["seta", "either", "71.00 ± 1.00", "-10.00 worse", "-10.00 worse", "-15.00 worse"],
    ]


def test_only_weighted_runs_are_trained_again_and_none_twice():
    compare("infobatch", "band", "band", "full", "--save", 0.3, 0.5)
    runs = trained()
    again = [(run["policy"], run["seed"]) for run in runs if "normalize-weights" in run]
    assert again == [("infobatch", 0), ("infobatch", 2)] * 2
    assert len(runs) == 2 * (4 * 3 + 2) + 3
    random = {(run["save"], run["params"]) for run in runs if run["policy"] == "random"}
    assert random == {("0.3", '{"ratio": 0.3}'), ("0.5", '{"ratio": 0.5}')}

    compare("infobatch", "--save", 0.7, "--no-normalized")
    assert not any("normalize-weights" in run for run in trained())


def test_the_verdict_turns_at_students_quantile():
    # Five runs a side with a standard error of 1, so 8 degrees of freedom: t is 2.306 at 97.5%.
    runs = np.arange(5.0)
    assert tables.difference([*runs + 2.30], [*runs]) == "+2.30 noise"
    assert tables.difference([*runs + 2.31], [*runs]) == "+2.31 better"
    assert tables.difference([1, 1], [1, 1]) == "+0.00 noise"
    assert tables.difference([1, 1], [2, 2]) == "-1.00 worse"


def test_one_seed_settles_nothing():
    report = compare("band", "--seeds=1")
    assert rows(report)[2][2:4] == ["90.00", "+10.00 ?"]
    assert "the noise is unknown" in report


@pytest.mark.parametrize(
    ("changed", "flags", "runs"),
    [
        (None, [], 0),
        (None, ["--seeds=5"], 10),
        (None, ["--flip=0.2"], 15),
        ("my.lua", [], 3),
        ("trainer.py", [], 15),
        ("train-labels-idx1-ubyte.gz", [], 15),
    ],
)
def test_the_cache_serves_only_what_is_unchanged(changed, flags, runs):
    compare("my.lua", "band:low=0.5,high=0.9")
    assert len(trained()) == 15
    if changed:
        with Path(changed).open("a") as file:
            file.write("\n")
    compare("./my.lua", "band:high=.9,low=0.50", *flags)
    assert len(trained()) == runs


def test_other_parameters_and_damaged_entries_are_trained():
    first = compare("band")
    trained()
    compare("band:low=0.5")
    assert [run["params"] for run in trained()] == ['{"low": 0.5}'] * 3
    for entry in Path("build/compare").glob("*-1.json"):
        entry.write_text(entry.read_text()[:20])
    assert compare("band") == first
    assert [run["seed"] for run in trained()] == [1] * 4


def test_a_failure_loses_no_finished_run():
    Path("fail-2").touch()
    with pytest.raises(ComparisonError, match="band: the trainer failed"):
        compare("band")
    Path("fail-2").unlink()
    compare("band")
    assert [run["seed"] for run in trained() if run["policy"] == "band"] == [0, 1, 2]


def test_ctrl_c_stops_the_trainer_and_loses_no_finished_run():
    Path("interrupt-1").touch()
    line = [sys.executable, "-m", "comparison", *words("band")]
    # In a shell's background job, the signal would be ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while not any(entry.stat().st_size for entry in Path("build/compare").glob("*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.05)
        process.send_signal(signal.SIGINT)
        assert "The same command goes on from here" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    Path("interrupt-1").unlink()
    compare("band")
    assert [run["seed"] for run in trained() if run["policy"] == "band"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("bnad", "did you mean 'band'"),
        ("band:lwo=0.5", "did you mean 'low'"),
        ("band:low=2", "low"),
        ("band:low", "give each parameter once"),
        ("band:low=0.5,low=0.6", "give each parameter once"),
        ("absent.lua", "absent.lua"),
    ],
)
def test_a_mistake_is_refused_before_any_training(policy, message):
    with pytest.raises(ComparisonError, match=message):
        compare("seta", policy)
    assert trained() == []


def test_unequal_costs_are_refused():
    with pytest.raises(ComparisonError, match=r"unequal numbers of samples: \[500, 501\]"):
        compare("static")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('run["accuracy"] = 89.1', "accuracy must be a number from 0 to 1"),
        ('run["accuracy"] = float("nan")', "accuracy must be a number from 0 to 1"),
        ('run["weighted"] = "false"', "weighted true or false"),
        ('del run["samples"]', "it lacks 'samples'"),
        ('print("epoch 1")', "'epoch 1', but it is not a JSON object"),
    ],
)
def test_a_trainers_wrong_line_is_explained_and_not_kept(change, message):
    last = "print(json.dumps(run)"
    Path("trainer.py").write_text(PRETENDER.replace(last, f"{change}; {last}"))
    with pytest.raises(ComparisonError, match=message):
        compare("band")
    assert not Path("build/compare").exists()


def test_a_trainer_may_print_more_keys():
    plain = compare("band")
    Path("trainer.py").write_text(PRETENDER.replace("run = {", 'run = {"loss": 0.3, '))
    assert compare("band") == plain


@pytest.mark.parametrize("save", ["50", "50%", "0,5", "nan"])
def test_a_budget_is_a_share(save, capsys):
    with pytest.raises(SystemExit):
        compare("band", "--save", save)
    assert f"{save} is not a share above 0" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_list_of_policies_may_be_a_file_and_any_name_stays_in_its_cell(encoding):
    Path("my.lua").rename("a|b: c.lua")
    Path("list").write_bytes("\ufeff# ours\r\n\r\n a|b: c.lua \r\nband\r\n".encode(encoding))
    assert [row[0] for row in rows(compare("@list"))[2:]] == ["band", r"a\|b: c.lua"]


def write_stripes(part, count):
    """Three classes, each with a bright stripe of its own, in the demo's format."""
    labels = (np.arange(count) % 3).astype(np.uint8)
    images = np.random.default_rng(count).integers(100, size=(count, 28, 28), dtype=np.uint8)
    images[np.arange(28) // 9 == labels[:, None]] += 100
    for name, values in {"images-idx3": images, "labels-idx1": labels}.items():
        header = np.array([0x800 + values.ndim, *values.shape], ">u4").tobytes()
        Path(f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + values.tobytes()))


@pytest.mark.skipif(not DEMO.exists(), reason="the demo is not built")
def test_the_demo_trains_on_a_users_data(capfd):
    write_stripes("train", 900)
    flags = [f"--trainer={DEMO}", "--epochs=8", "--validate=300", "--seeds=2"]
    report = compare("balanced", "forgetting", "my.lua", *flags)
    assert "Validation accuracy, seeds 0 to 1. Unpruned, on 4,800 samples" in report
    assert sorted(row[1] for row in rows(report)) == ["either"] * 4 + ["off", "on"]
    assert all(float(row[2].split()[0]) > 90 for row in rows(report))
    warned = re.findall(r"without having pruned: (\S+)", capfd.readouterr().err)
    assert {Path(policy).stem for policy in warned} == {"my"}


def test_the_pytorch_trainer_reports_as_the_demo_does():
    write_stripes("train", 1500)
    write_stripes("t10k", 90)
    program = ROOT / "examples/pytorch_cnn.py"
    flags = ["--json", "--data=.", "--policy=balanced", "--epochs=8", "--save=0.5", "--seed=4"]
    run = json.loads(subprocess.check_output([sys.executable, program, *flags]))
    assert run == {"seed": 4, "accuracy": 1, "samples": 6000, "weighted": True}


def test_the_pytorch_trainer_validates_without_a_test_set():
    write_stripes("train", 1500)
    flags = ["--data=.", "--policy=full", "--epochs=4", "--validate=100"]
    line = [sys.executable, ROOT / "examples/pytorch_cnn.py", *flags]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {"seed": 0, "accuracy": 1, "samples": 5600, "weighted": False}
    assert "Warning" not in done.stderr
