"""billhook.torch.WeightPruner's loop: its files, its logs, kills, and several processes."""

import json
import multiprocessing
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from billhook import ArgumentError, CheckpointError, FileError, OrderError, WeightMask
from billhook.torch import WeightPruner
from sparse_models import (
    Net,
    assert_same,
    assert_zero_where_pruned,
    evaluate,
    kept,
    seed_all,
    state_of,
    train,
)
from test_torch_ranks import on_ranks
from torch import nn

STORED = Path(__file__).parents[1] / "data" / "v1-rounds"


def open_run(folder="run", model=None, **settings):
    model = model or Net()
    seed_all(dist.get_rank() if dist.is_initialized() else 0)
    return WeightPruner(model, final=0.4, rounds=3, folder=folder, **settings)


def test_each_round_starts_from_the_snapshot_and_is_saved_with_its_mask():
    sparse, start = open_run(), Net().head.weight.data

    def checked_train(model):
        assert model.training
        assert_same(model.head.weight.data, start * kept(sparse.mask, "head.weight"))
        train(model)

    results = sparse.run(checked_train, evaluate)
    assert [each.remaining for each in results.rounds] == [280, 206, 152, 112]
    for each in results.rounds[1:]:
        model = Net().eval()
        model.load_state_dict(torch.load(f"run/round-{each.round}.pt"))
        assert_zero_where_pruned(model, WeightMask.load(f"run/round-{each.round}.mask"))
        assert evaluate(model).item() == each.metric
    assert_same(sparse.model.state_dict(), model.state_dict())


def test_without_rewinding_a_round_goes_on_from_the_last():
    sparse = open_run(None)
    for round in sparse.rounds(rewind=False):
        assert sparse.model.norm.num_batches_tracked == 3 * round
        train(sparse.model)
    assert round == 3


def test_the_share_cutoff_and_metric_reach_the_log_and_the_writer():
    scalars = {}
    writer = SimpleNamespace(add_scalar=lambda tag, x, step: scalars.update({(tag, step): x}))
    results = open_run(writer=writer, event_log="events.jsonl").run(train, evaluate)
    events = map(json.loads, Path("events.jsonl").read_text().splitlines())
    logged = [event for event in events if event["event"] == "metric"]
    assert results.rounds[1].cutoff > 0
    for each, event in zip(results.rounds, logged, strict=True):
        expected = [each.share, each.cutoff, each.metric]
        names = ["remaining", "cutoff", "metric"]
        assert [scalars.get((f"sparsity/{name}", each.round)) for name in names] == expected
        assert [event["share"], event["cutoff"], event["metric"]] == pytest.approx(expected)


def test_a_sweep_evaluates_the_saved_rounds_and_restores_the_model():
    with pytest.raises(OrderError, match="no saved rounds"):
        open_run().sweep(evaluate)
    results = open_run().run(train, evaluate)
    sparse = open_run()
    final = state_of(sparse.model)
    assert sparse.sweep(evaluate) == results
    with pytest.raises(ArgumentError, match="tolerance"):
        sparse.sweep(pytest.fail, tolerance=-1)

    def weights_left(model):
        return sum(weight.count_nonzero() for weight in sparse.weights.values())

    sweep = sparse.sweep(weights_left, tolerance=130)
    assert [each.metric for each in sweep.rounds] == [280, 206, 152, 112]
    assert sweep.best.round == 2
    Path("run/round-2.pt").unlink()
    with pytest.raises(FileError, match=r"round-2\.pt"):
        sparse.sweep(evaluate)
    assert_same(sparse.model.state_dict(), final)


# ---- Resuming ------------------------------------------------------------------------------------


def run_by_saliency(folder, before_training=lambda _: None):
    """The scores that one round's training attaches must reach the next round's prune."""
    sparse = open_run(folder, params={"by": "saliency"})
    for round in sparse.rounds():
        before_training(round)
        train(sparse.model)
        sparse.attach("saliency", {name: w * w.grad for name, w in sparse.weights.items()})
        sparse.record(evaluate(sparse.model))
    return sparse


def run_until_killed(folder, round, renames):
    """Dies as that round begins, or just before it renames its `renames`th file."""

    def arm(now):
        countdown = iter(range(renames, 0, -1))
        replace = Path.replace

        def replace_or_die(*paths):
            if next(countdown) == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            return replace(*paths)

        if now == round:
            if renames == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            Path.replace = replace_or_die

    torch.set_num_threads(1)
    run_by_saliency(folder, arm)


@pytest.mark.parametrize(("round", "renames"), [(0, 2), (1, 0), (3, 2)])
def test_a_killed_run_resumes_at_its_round_and_ends_as_an_unbroken_one(round, renames):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo"])
    victim = context.Process(target=run_until_killed, args=(Path.cwd() / "run", round, renames))
    victim.start()
    victim.join()
    assert victim.exitcode == -signal.SIGKILL

    trained = []
    resumed, unbroken = run_by_saliency("run", trained.append), run_by_saliency("unbroken")
    assert trained == list(range(round, 4))
    assert resumed.results() == unbroken.results()
    assert resumed.mask == unbroken.mask
    assert_same(resumed.model.state_dict(), unbroken.model.state_dict())
    assert not list(Path("run").glob("*.part"))


def test_a_round_that_diverges_is_not_saved_and_is_trained_again():
    sparse = open_run()

    def diverge_in_round_2(model):
        train(model)
        if sparse.round == 2:
            model.head.weight.data *= torch.nan

    with pytest.raises(ArgumentError, match=r"round 2 has diverged.*head\.weight.*NaN"):
        sparse.run(diverge_in_round_2, evaluate)
    with pytest.raises(ArgumentError, match=r"cannot train round 2.*head\.weight.*NaN"):
        sparse.run(pytest.fail, evaluate)
    assert open_run().run(train, evaluate) == open_run("unbroken").run(train, evaluate)


def test_a_stored_folder_resumes(capsys):
    """See tests/data/README.md."""
    Path("run").mkdir()
    for file in STORED.iterdir():
        Path("run", file.name).write_bytes(file.read_bytes())
    sparse = WeightPruner(nn.Linear(4, 2), final=0.25, rounds=2, folder="run")
    assert "after round 1: 4 of 8 weights remain" in capsys.readouterr().err
    assert sparse.model.weight.tolist() == [[0, 0, 0, 0], [15, 16, 17, 18]]
    assert [each.metric for each in sparse.results().rounds] == [0.5, 1.5]
    assert next(sparse.rounds()) == 2
    assert sparse.model.weight.tolist() == [[0, 0, 0, 0], [0, 0, 7, 8]]


def test_another_runs_folder_or_a_damaged_one_leaves_the_model_unchanged():
    open_run().run(train, evaluate)
    model = Net(1)
    with pytest.raises(CheckpointError, match=r"cannot resume .*run: .* 0\.4 in 3 rounds"):
        WeightPruner(model, final=0.5, rounds=3, folder="run")
    with pytest.raises(CheckpointError):
        open_run(model=model, exclude="norm")
    sound = Path("run/run.pt").read_bytes()
    bias = torch.load("run/round-3.pt")["head.bias"].numpy().tobytes()
    for damaged in (sound[:-100], sound.replace(bias, bias[::-1])):
        Path("run/run.pt").write_bytes(damaged)
        with pytest.raises(CheckpointError, match=r"run\.pt is damaged"):
            open_run(model=model)
    for content, message in [
        ({"format": 1}, "not written by a weight pruner"),
        ({"format": 2}, "a later release"),
        ({"format": 1, "model": SimpleNamespace()}, "no file of plain tensors"),
    ]:
        torch.save(content, "run/run.pt")
        with pytest.raises(CheckpointError, match=message):
            open_run(model=model)
    assert_same(model.state_dict(), Net(1).state_dict())


def test_a_file_that_is_replaced_keeps_its_permissions_and_a_link_stays_one():
    rounds, run = open_run().rounds(), Path("run/run.pt")
    assert [next(rounds), next(rounds)] == [0, 1]
    kept_elsewhere = run.rename("elsewhere.pt").absolute()
    run.symlink_to(kept_elsewhere)
    for mode in (0o600, 0o664):
        kept_elsewhere.chmod(mode)
        round = next(rounds)
        assert kept_elsewhere.stat().st_mode & 0o777 == mode
        assert torch.load(kept_elsewhere)["pruner"]["finished"] == list(range(round))


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_named_and_keeps_the_earlier_rounds():
    rounds = open_run().rounds()
    assert [next(rounds), next(rounds)] == [0, 1]
    with pytest.raises(FileError, match=r"run\.pt: File too large"), files_limited_to(10_000):
        next(rounds)
    assert next(open_run().rounds()) == 1


# ---- Several processes ---------------------------------------------------------------------------


def run_with_ddp(rank):
    """Each rank has other data, another start until DDP levels it, and a folder of its own."""
    Path(f"rank-{rank}").mkdir()
    os.chdir(f"rank-{rank}")

    def start(folder, pruner_first):
        model = Net(rank)
        settings = {"event_log": "events.jsonl"}
        sparse = open_run(folder, model, **settings) if pruner_first else None
        ddp = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=pruner_first)
        return sparse or open_run(folder, ddp, **settings), ddp

    def finish(sparse, ddp):
        results = sparse.run(lambda _: train(ddp), lambda _: evaluate(ddp.module.eval()) + rank)
        assert_zero_where_pruned(ddp.module, sparse.mask)
        return results, {name: w.tolist() for name, w in ddp.module.named_parameters()}

    unbroken = finish(*start("unbroken", pruner_first=True))
    sparse, ddp = start("run", pruner_first=False)
    for round in sparse.rounds():
        if round == 2:
            break
        train(ddp)
        sparse.record(evaluate(ddp.module))
    assert finish(*start("run", pruner_first=False))[1] == unbroken[1]

    with pytest.raises(FileError, match=r"absent\.mask"):
        open_run(None, mask="absent.mask")
    return unbroken


def test_ranks_outside_torch_distributed_cannot_share_a_folder():
    with pytest.raises(ArgumentError, match="share a folder"):
        open_run(transport=SimpleNamespace(rank=1, ranks=2))


def test_ranks_prune_alike_and_resume_and_only_the_first_writes():
    first, second = on_ranks(2, run_with_ddp)
    assert first == second
    assert list(torch.load("rank-0/run/round-3.pt")) == list(Net().state_dict())
    assert Path("rank-0/events.jsonl").exists()
    assert not list(Path("rank-1").iterdir())


def test_after_a_load_the_rounds_with_a_metric_are_not_trained_again():
    saved, resumed = (WeightPruner(torch.nn.Linear(8, 8), rounds=2) for _ in range(2))
    saved.record(0.9)
    saved.prune()
    saved.record(0.8)
    saved.save("run.ckpt")
    resumed.load("run.ckpt")
    assert list(resumed.rounds()) == [2]
