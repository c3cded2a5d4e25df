"""billhook.torch.WeightPruner, a round at a time."""

import copy
import gc
import pickle
import warnings
import weakref

import pytest
import torch
from billhook import ArgumentError, FileError, PruningWarning, WeightMask
from billhook.torch import WeightPruner
from sparse_models import (
    OPTIMIZERS,
    Net,
    assert_same,
    assert_zero_where_pruned,
    backward,
    each_device,
    each_optimizer,
    kept,
    state_of,
    step,
)
from torch import nn
from torch.nn.utils import prune


def halved(model, **settings):
    sparse = WeightPruner(model, final=0.5, rounds=1, **settings)
    sparse.prune()
    return sparse


# ---- Choosing and pruning ------------------------------------------------------------------------


def test_tensors_are_chosen_by_name():
    def chosen(model, **settings):
        return list(WeightPruner(model, **settings).weights)

    assert chosen(Net()) == ["conv.weight", "norm.weight", "head.weight"]
    assert chosen(Net(), include="conv") == ["conv.weight"]
    assert chosen(Net(), include=["head", "conv"]) == ["conv.weight", "head.weight"]
    assert chosen(Net(), exclude="norm") == ["conv.weight", "head.weight"]
    frozen = Net()
    frozen.conv.requires_grad_(False)
    assert chosen(frozen) == ["norm.weight", "head.weight"]
    assert chosen(nn.LSTM(2, 3)) == ["weight_ih_l0", "weight_hh_l0"]


@each_device
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_mask_equals_pytorchs(device, layout):
    ours, theirs = Net().to(device, memory_format=layout), Net()
    sparse = halved(ours, exclude="norm")
    layers = [(theirs.conv, "weight"), (theirs.head, "weight")]
    amount = sparse.mask.weights() - sparse.mask.remaining()
    prune.global_unstructured(layers, prune.L1Unstructured, amount=amount)
    masks = {"conv.weight": theirs.conv.weight_mask, "head.weight": theirs.head.weight_mask}
    assert sparse.mask == WeightMask(masks)
    assert torch.equal(ours.conv.weight.cpu(), theirs.conv.weight)
    assert ours.conv.weight.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("tie", [lambda weight: weight, lambda weight: nn.Parameter(weight.data)])
def test_tied_weights_count_once_under_any_of_their_names(tie):
    model = nn.ModuleDict({"embed": nn.Embedding(10, 4), "out": nn.Linear(4, 10)})
    model.out.weight = tie(model.embed.weight)
    assert WeightPruner(model).mask.weights() == 40
    with pytest.raises(ArgumentError):
        WeightPruner(model, exclude="out")
    assert WeightPruner(model, include=["embed", "out"]).mask.weights() == 40
    sparse = halved(model, include="out")
    model.out(model.embed(torch.arange(10))).sum().backward()
    OPTIMIZERS["adamw"](model).step()
    assert_zero_where_pruned(model, sparse.mask)
    assert model.embed.weight.count_nonzero() == model.embed.weight.grad.count_nonzero() == 20


def test_attached_scores_decide_in_place_of_magnitudes():
    model = Net()
    sparse = WeightPruner(model, final=0.5, rounds=1, include="head", params={"by": "saliency"})
    backward(model)
    saliency = (model.head.weight * model.head.weight.grad).detach()
    with pytest.raises(ArgumentError, match=r"head\.weight"):
        sparse.attach("saliency", {})
    with pytest.raises(ArgumentError, match=r"head\.weight"):
        sparse.attach("saliency", {"head.weight": saliency.T})
    sparse.attach("saliency", {name: w * w.grad for name, w in sparse.weights.items()})
    sparse.prune()
    assert torch.equal(kept(sparse.mask, "head.weight"), saliency.abs() > saliency.abs().median())


def test_a_tensor_that_loses_all_its_weights_is_named_and_the_rest_still_held():
    model = Net()
    model.head.weight.data *= 1e-6
    sparse = WeightPruner(model, final=0.25, rounds=1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(PruningWarning, match=r"head\.weight"):
            sparse.prune()
    step(model, OPTIMIZERS["adamw"](model))
    assert_zero_where_pruned(model, sparse.mask)


# ---- Rewinding -----------------------------------------------------------------------------------


@each_device
@pytest.mark.parametrize("steps_before_snapshot", [0, 2])
def test_rewinding_takes_back_the_whole_model(device, steps_before_snapshot):
    model = Net().to(device, memory_format=torch.channels_last)
    model.register_buffer("flags", torch.tensor([True, False], device=device))
    model.register_buffer("nothing", torch.empty(0, device=device))
    sparse = WeightPruner(model, final=0.5, rounds=1)
    optimizer = OPTIMIZERS["momentum"](model)
    for _ in range(steps_before_snapshot):
        step(model, optimizer)
        sparse.snapshot()
    expected = state_of(model)
    step(model, optimizer)
    model.flags.logical_not_()
    sparse.prune()
    sparse.rewind()
    for name in sparse.mask:
        expected[name] *= kept(sparse.mask, name, device)
    assert_same(model.state_dict(), expected)


def test_starting_weights_are_the_rewind_point_and_a_starting_mask_skips_its_rounds(capsys):
    start, mask = Net(1).state_dict(), halved(Net(2)).mask
    torch.save(start, "start.pt")
    mask.save("start.mask")
    for given in [(start, mask), ("start.pt", "start.mask")]:
        model = Net()
        sparse = WeightPruner(model, final=0.25, rounds=2, weights=given[0], mask=given[1])
        assert "140 of 280 weights remain (50.00%)" in capsys.readouterr().err
        step(model, OPTIMIZERS["adamw"](model))
        assert_zero_where_pruned(model, mask)
        assert (sparse.prune().round, sparse.share) == (2, 0.25)
        assert (sparse.mask - mask).remaining() == 0
        sparse.rewind()
        assert_same(model.head.weight.data, start["head.weight"] * kept(sparse.mask, "head.weight"))


# ---- Staying at zero -----------------------------------------------------------------------------


@each_device
@each_optimizer
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_an_optimiser_from_before_the_pruning_brings_no_weight_back(device, make_optimizer, dtype):
    model = Net().to(device, dtype)
    optimizer = make_optimizer(model)
    for _ in range(3):
        step(model, optimizer)
    mask = halved(model).mask
    gc.collect()  # the pruner itself is not needed
    for _ in range(3):
        before = model.head.weight.clone()
        step(model, optimizer)
        assert_zero_where_pruned(model, mask)
        assert not torch.equal(model.head.weight, before)


@each_device
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_pruned_gradients_count_in_no_clipping_norm(device, layout):
    model = Net().to(device, memory_format=layout).eval()
    mask = halved(model).mask
    plain = copy.deepcopy(model)
    for each in (model, plain):
        torch.manual_seed(1)
        backward(each)
        backward(each)
    unmasked = nn.utils.clip_grad_norm_(plain.parameters(), 1e9)
    for name in mask:
        plain.get_parameter(name).grad *= kept(mask, name, device)
    norm = nn.utils.clip_grad_norm_(model.parameters(), 1e9)
    torch.testing.assert_close(norm, nn.utils.clip_grad_norm_(plain.parameters(), 1e9))
    assert norm < unmasked


def test_a_weight_that_was_frozen_during_the_prune_has_its_first_gradient_masked():
    model = Net()
    sparse = WeightPruner(model, final=0.5, rounds=1)
    model.requires_grad_(False)
    sparse.prune()
    assert not model.head.weight.requires_grad
    backward(model.requires_grad_())
    assert torch.equal(model.head.weight.grad != 0, kept(sparse.mask, "head.weight"))


def test_a_graph_from_before_the_prune_is_refused_by_autograd():
    model = nn.Linear(4, 4)
    output = model(torch.ones(2, 4, requires_grad=True)).sum()
    halved(model)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.backward()


def test_gradients_that_are_there_already_or_sparse_or_differentiated_are_masked():
    model = nn.Embedding(6, 4, sparse=True)
    model(torch.tensor([1])).sum().backward()
    mask = kept(halved(model).mask, "weight")
    model(torch.tensor([1, 3, 3])).sum().backward()
    assert_same(model.weight.grad.to_dense(), torch.tensor([0.0, 2, 0, 2, 0, 0])[:, None] * mask)
    (slope,) = torch.autograd.grad(model.weight.exp().sum(), model.weight, create_graph=True)
    assert slope.requires_grad
    assert torch.equal(slope != 0, mask)


def test_a_gradient_that_autograd_shares_is_masked_only_for_the_weight():
    model = nn.Linear(4, 4)
    halved(model)
    other = torch.zeros(4, 4, requires_grad=True)
    ((model.weight + other) * torch.rand(4, 4).add(1)).sum().backward()
    assert (model.weight.grad.count_nonzero(), other.grad.count_nonzero()) == (8, 16)


def spread_out(model):
    model.head.weight.data = model.head.weight.data.repeat_interleave(2, 1)[:, ::2]


MOVES = {
    "half": lambda model: model.half(),
    "bfloat16": lambda model: model.bfloat16(),
    "channels_last": lambda model: model.to(memory_format=torch.channels_last),
    "new parameters": lambda model: model.load_state_dict(state_of(model), assign=True),
    "strided": spread_out,
}


@each_device
@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_the_model_may_move_between_rounds(device, move):
    model, start = Net(), state_of(Net())
    sparse = WeightPruner(model, final=0.25, rounds=2)
    sparse.prune()
    move(model.to(device))
    optimizer = OPTIMIZERS["momentum"](model)
    for _ in range(2):
        step(model, optimizer)
        assert_zero_where_pruned(model, sparse.mask)
    assert not model.head.weight.grad[model.head.weight == 0].any()
    sparse.prune()
    sparse.rewind()
    for name in sparse.mask:
        weight = model.get_parameter(name).data
        assert_same(weight, (start[name] * kept(sparse.mask, name)).to(weight))


def test_what_a_captured_step_points_to_stays_in_place_and_follows_the_mask():
    model = Net()
    spread_out(model)  # beyond the engine, so its mask is a tensor, as on a GPU
    sparse = WeightPruner(model, final=0.25, rounds=2, include="head")
    with torch.inference_mode():
        sparse.prune()
    backward(model)
    gradient = model.head.weight.grad
    [constraint] = sparse._constraints.values()
    [pruned] = constraint.mask._pruned.values()
    for call in (sparse.apply, sparse.prune, sparse.rewind):
        assert model.head.weight.grad is gradient
        call()
        assert list(sparse._constraints.values()) == [constraint]
        assert constraint.mask._pruned[pruned.device] is pruned
        assert torch.equal(~pruned, kept(sparse.mask, "head.weight"))
        assert not gradient[pruned].any()


def test_closing_or_a_new_pruner_lets_go_of_the_model():
    model = Net()
    for let_go in (WeightPruner.close, lambda _: WeightPruner(model)):
        let_go(halved(model))
        step(model, OPTIMIZERS["adamw"](model))
        assert model.head.weight.all()

    old, new = halved(model), halved(model)
    old.close()
    step(model, OPTIMIZERS["adamw"](model))
    assert_zero_where_pruned(model, new.mask)


def test_a_pruned_model_can_be_collected():
    model = Net()
    halved(model)
    step(model, OPTIMIZERS["adamw"](model))
    weight = weakref.ref(model.head.weight)
    del model
    gc.collect()
    assert weight() is None


# ---- An ordinary module --------------------------------------------------------------------------


@pytest.mark.filterwarnings("error")
def test_a_pruned_model_copies_and_saves_as_any_other():
    def make():
        return nn.Sequential(nn.Linear(6, 6), nn.Linear(6, 2))

    model, loaded, x = make(), make(), torch.randn(3, 6)
    mask = halved(model).mask
    torch.save(model.state_dict(), "model.pt")
    loaded.load_state_dict(torch.load("model.pt"))
    assert b"billhook" not in pickle.dumps(model)
    output = model(x)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded):
        assert_same(other(x), output)
        assert_zero_where_pruned(other, mask)
        halved(other.apply(lambda layer: getattr(layer, "reset_parameters", list)()))
        assert_same(model(x), output)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_the_pruner_holds_a_model_of_its_own(clone):
    model = Net()
    model.sparse = WeightPruner(model, final=0.25, rounds=2, on_event=lambda _: None)
    model.sparse.prune()
    before = state_of(model)
    for other in (clone(model), clone(model.sparse).model):
        assert other.sparse.mask == model.sparse.mask
        step(other, OPTIMIZERS["adamw"](other))
        assert_zero_where_pruned(other, model.sparse.mask)
        other.sparse.prune()
        other.sparse.rewind()
        assert (other.sparse.share, model.sparse.share) == (0.25, 0.5)
        assert_same(other.head.bias.data, before["head.bias"])
        assert_same(model.state_dict(), before)


def test_a_compiled_model_keeps_its_names_and_its_zeros():
    model = Net()
    compiled = torch.compile(model, backend="aot_eager")
    mask = halved(compiled).mask
    step(compiled, OPTIMIZERS["adamw"](compiled))
    assert_zero_where_pruned(model, mask)


# ---- Bad input -----------------------------------------------------------------------------------


def other_mask(**changes):
    ones = {name: torch.ones_like(weight) for name, weight in WeightPruner(Net()).weights.items()}
    return {name: part for name, part in (ones | changes).items() if part is not None}


def other_weights(**changes):
    return {name: w for name, w in (Net(1).state_dict() | changes).items() if w is not None}


BAD_INPUT = [
    (lambda: {"include": "lstm"}, ArgumentError, "lstm"),
    (lambda: {"include": []}, ArgumentError, "matches nothing"),
    (lambda: {"include": 3}, TypeError, "include"),
    (lambda: {"inclde": "conv"}, TypeError, "did you mean 'include'"),
    (lambda: {"final": 0}, ArgumentError, "final"),
    (lambda: {"final": 1.5}, ArgumentError, "final"),
    (lambda: {"final": float("nan")}, ArgumentError, "final"),
    (lambda: {"rounds": -1}, ArgumentError, "rounds"),
    (lambda: {"policy": "magnitud"}, ArgumentError, "magnitude"),
    (lambda: {"writer": "logs"}, TypeError, "add_scalar"),
    (lambda: {"mask": "absent.mask"}, FileError, "absent.mask"),
    (lambda: {"mask": other_mask(**{"head.weight": torch.ones(20, 7)})}, ArgumentError, "head.w"),
    (lambda: {"mask": other_mask(**{"head.weight": None})}, ArgumentError, "head.weight"),
    (lambda: {"mask": other_mask(extra=torch.ones(1))}, ArgumentError, "extra"),
    (lambda: {"weights": "absent.pt"}, FileError, "absent.pt"),
    (lambda: {"weights": other_weights(**{"head.bias": None})}, ArgumentError, "head.bias"),
    (lambda: {"weights": other_weights(**{"head.bias": torch.ones(1)})}, ArgumentError, "shape"),
    (lambda: {"weights": other_weights(extra=torch.ones(1))}, ArgumentError, "extra"),
    (
        lambda: {"weights": other_weights(**{"norm.weight": torch.zeros(5) / 0})},
        ArgumentError,
        "NaN",
    ),
    (lambda: {"folder": f"{__file__}/run"}, FileError, "folder"),
]


@pytest.mark.parametrize(("settings", "error", "message"), BAD_INPUT)
def test_bad_input_is_named_and_leaves_the_model_unchanged(settings, error, message):
    model = Net()
    sound = {"weights": other_weights(), "mask": halved(Net(2)).mask}
    with pytest.raises(error, match=message):
        WeightPruner(model, **sound | settings())
    assert_same(model.state_dict(), Net().state_dict())


def test_a_nan_weight_is_named_and_nothing_is_pruned():
    model = Net()
    sparse = WeightPruner(model)
    model.head.weight.data[2, 3] = torch.nan
    before = state_of(model)
    with pytest.raises(ArgumentError, match=r"head\.weight.*NaN|NaN.*head\.weight"):
        sparse.prune()
    assert_same(model.state_dict(), before)
    sparse.rewind()
    assert sparse.prune().round == 1


def test_a_starting_mask_may_cover_a_nan():
    mask, start = halved(Net()).mask, state_of(Net())
    start["head.weight"][~kept(mask, "head.weight")] = torch.nan
    assert_zero_where_pruned(WeightPruner(Net(1), weights=start, mask=mask).model, mask)


def test_models_that_cannot_be_pruned_are_told_why():
    transposed = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 2))
    transposed[1].weight = nn.Parameter(transposed[0].weight.T)
    for model, message in [
        (nn.LazyLinear(2), "no values yet"),
        (nn.Linear(2, 2, device="meta"), "no values yet"),
        (nn.Linear(2, 2).double(), "float32"),
        (transposed, "'0.weight' and '1.weight'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            WeightPruner(model)
    sparse = WeightPruner(Net().half())
    sparse.model.float()
    with pytest.raises(ArgumentError, match="convert the model before"):
        sparse.prune()
