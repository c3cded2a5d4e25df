"""Weight pruning and masks with NumPy alone."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import billhook
import ml_dtypes
import numpy as np
import pytest
from billhook import ArgumentError, CheckpointError, FileError, OrderError, WeightMask, WeightPruner
from stored_events import assert_stored_fields_kept


def arrays(dtype=np.float32):
    draw = np.random.default_rng(0).standard_normal
    shapes = {"a.weight": (30, 21), "a.bias": (30,), "b.weight": (37, 10)}
    return {name: draw(shape).astype(dtype) for name, shape in shapes.items()}


def random_mask(seed):
    draw = np.random.default_rng(seed).random
    return {"a.weight": draw((30, 21)) < 0.5, "b.weight": draw((37, 10)) < 0.5}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_rounds_follow_the_schedule_and_rewind_in_place(dtype):
    model, start = arrays(dtype), arrays(dtype)
    sparse = WeightPruner(model)
    remaining = []
    while pruned := sparse.prune():
        remaining.append(pruned.remaining)
        for values in model.values():
            values += dtype(1)
        sparse.rewind()
        for name, values in model.items():
            assert (values == np.where(sparse.mask.get(name, True), start[name], 0)).all()
    assert remaining == [round(1000 * 0.1 ** (k / 10)) for k in range(1, 11)]
    assert (sparse.round, sparse.share) == (10, 0.1)


def test_an_array_under_two_names_counts_once():
    model = arrays()
    model["c.weight"] = model["a.weight"]
    assert WeightPruner(model).mask.weights() == 1000
    assert list(WeightPruner(model, include="c.").mask) == ["c.weight"]
    assert list(WeightPruner(model, include=["a.", "c."]).mask) == ["a.weight"]
    assert list(WeightPruner(model, exclude="c.").mask) == ["b.weight"]


def test_an_exclude_that_matches_nothing_is_pointed_out():
    with pytest.warns(billhook.PruningWarning, match="exclude has 'norm'"):
        WeightPruner(arrays(), exclude=["a.", "norm"])


def test_an_array_that_cannot_be_changed_in_place_is_refused():
    with pytest.raises(ArgumentError, match=r"'w'.*contiguous"):
        WeightPruner({"w": np.ones((3, 4), np.float32).T})
    with pytest.raises(TypeError, match="'w' must be a NumPy array"):
        WeightPruner({"w": [1.0]})


def test_the_best_round_is_the_sparsest_that_is_no_worse():
    for lower_is_better, best in [(False, 2), (True, 3)]:
        sparse = WeightPruner(arrays(), rounds=3, lower_is_better=lower_is_better)
        assert sparse.results().best is None
        for metric in (0.8, 0.7, 0.8, 0.75):
            sparse.record(metric)
            sparse.prune()
        assert sparse.results().best.round == best
        assert sparse.results(tolerance=0.1).best.round == 3
    assert str(sparse.results()).splitlines()[:3] == [
        "| round | weights |   share | cutoff | metric | best |",
        "| ----: | ------: | ------: | -----: | -----: | ---: |",
        "|     0 |   1,000 | 100.00% |        | 0.8000 |      |",
    ]


def test_a_state_carries_the_mask_the_snapshot_and_the_scores():
    settings = {"rounds": 2, "params": {"by": "score"}}
    first, model = WeightPruner(arrays(), **settings), arrays()
    scores = {name: 1 / values for name, values in arrays().items() if name in first.mask}
    first.attach("score", scores)
    first.prune()
    first.attach("score", scores)
    model["a.bias"] += 1
    second = WeightPruner(model, **settings)
    second.load_state_dict(first.state_dict())
    assert first.prune() == second.prune()
    assert first.mask == second.mask
    second.rewind()
    assert (model["a.bias"] == arrays()["a.bias"]).all()
    with pytest.raises(CheckpointError):
        second.load_state_dict({})


def test_a_reload_takes_over_at_the_next_round():
    sparse = WeightPruner(arrays(), final=0.5, rounds=1)
    sparse.reload("layerwise")
    sparse.prune()
    assert [sparse.mask.share(name) for name in sparse.mask] == [0.5, 0.5]


def log_every_kind_of_event():
    """As tests/data/v1-weights-events.jsonl was written."""

    def script(answer):
        return f"return {{prune = function(ctx) ctx:log('of', ctx.size) return {answer} end}}"

    events = []
    model = {"small": np.arange(1, 9, dtype="f"), "large": np.arange(9, 17, dtype="f")}
    start = {name: values > 1 for name, values in model.items()}
    policy = {"policy_source": script("ctx.weights:top(ctx.target)")}
    sparse = WeightPruner(model, final=0.25, rounds=2, mask=start, on_event=events.append, **policy)
    sparse.record(0.9)
    sparse.reload(policy_source=script("ctx.remaining"))
    with pytest.warns(billhook.PruningWarning):
        sparse.prune()
    sparse.record(0.95)
    sparse.load_state_dict(sparse.state_dict())
    sparse.reload(policy_source=script("ctx.weights:bottom(ctx.target)"))
    sparse.prune()
    sparse.record(0.5)
    return events


def test_events_keep_their_stored_fields():
    assert_stored_fields_kept("v1-weights-events.jsonl", log_every_kind_of_event())


def test_a_closed_pruner_says_so_and_its_mask_lasts():
    with WeightPruner(arrays(), rounds=1) as sparse:
        sparse.prune()
        mask = sparse.mask
    with pytest.raises(OrderError, match="closed"):
        sparse.prune()
    assert str(mask) == "100 of 1,000 weights remain (10.00%)"


def test_it_needs_no_pytorch():
    code = (
        "import billhook, sys; billhook.WeightMask({'w': [1]}); assert 'torch' not in sys.modules"
    )
    path = {"PYTHONPATH": str(Path(billhook.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", code], env=os.environ | path, check=True)


# ---- Masks ---------------------------------------------------------------------------------------


def test_masks_combine_and_overlap_as_their_booleans_do():
    a, b = random_mask(1), random_mask(2)
    left, right = WeightMask(a), WeightMask(b)
    for name in a:
        assert ((left & right)[name] == a[name] & b[name]).all()
        assert ((left | right)[name] == a[name] | b[name]).all()
        assert ((left - right)[name] == a[name] & ~b[name]).all()
        assert left.overlap(right, name).both == (a[name] & b[name]).sum()
    assert left.overlap(right).ratio == (left & right).remaining() / (left | right).remaining()
    assert left != right
    assert left != WeightMask({"other": [True]})


def test_a_mask_survives_a_file_a_pickle_and_a_copy():
    mask = WeightMask(random_mask(1))
    mask.save("kept.mask")
    for other in WeightMask.load("kept.mask"), pickle.loads(pickle.dumps(mask)), copy.copy(mask):
        assert other == mask
        assert list(other) == ["a.weight", "b.weight"]


def test_a_mask_applies_to_all_of_its_arrays_or_to_none():
    kept, model = random_mask(1), arrays()
    for wrong, message in [(np.ones(3, np.float32), "shape"), (np.ones((37, 10), int), "floats")]:
        with pytest.raises((ArgumentError, TypeError), match=message):
            WeightMask(kept).apply({**model, "b.weight": wrong})
        assert model["a.weight"].all()
    WeightMask(kept).apply(model)
    assert all(((model[name] != 0) == kept[name]).all() for name in kept)


def test_bad_masks_are_named():
    with pytest.raises(ArgumentError, match=r"'w'.*zeros and ones"):
        WeightMask({"w": [0.5]})
    with pytest.raises(ArgumentError, match=r"a\.weight|other"):
        WeightMask(random_mask(1)) & WeightMask({"other": [True]})
    with pytest.raises(FileError, match=r"absent\.mask"):
        WeightMask.load("absent.mask")
    Path("text.mask").write_text("no mask")
    with pytest.raises(CheckpointError, match=r"text\.mask"):
        WeightMask.load("text.mask")
