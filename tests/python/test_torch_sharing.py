"""billhook.torch.SparseSharing."""

import copy

import pytest
import torch
from billhook import ArgumentError, FileError, OrderError, PruningWarning, WeightMask
from billhook.torch import Mixer, SparseSharing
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
from test_torch_ranks import on_ranks
from torch import nn
from torch.optim.swa_utils import AveragedModel


def draw_masks(model, names=("conv.weight", "head.weight")):
    shapes = {name: model.get_parameter(name).shape for name in names}
    return {
        task: WeightMask({name: torch.rand(shape) < 0.5 for name, shape in shapes.items()})
        for task in ("a", "b")
    }


def share(model):
    return SparseSharing(model, draw_masks(model), quiet=True)


def assert_changed_exactly(model, before, mask):
    for name in mask:
        weight = model.get_parameter(name)
        assert torch.equal(weight != before[name], kept(mask, name, weight.device))


@each_device
def test_the_forward_pass_sees_only_the_tasks_weights(device):
    model = nn.LSTM(3, 4).to(device)
    masks = draw_masks(model, ["weight_ih_l0", "weight_hh_l0"])
    sharing, whole = SparseSharing(model, masks), state_of(model)
    x = torch.randn(5, 3, device=device)
    for task, mask in masks.items():
        alone = copy.deepcopy(model)
        for name in mask:
            alone.get_parameter(name).data *= kept(mask, name, device)
        alone.flatten_parameters()
        with sharing.task(task):
            assert_same(model(x), alone(x))
        assert_same(model.state_dict(), whole)


@each_device
@each_optimizer
@pytest.mark.parametrize("step_inside", [True, False])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_step_changes_no_weight_outside_its_mask(device, make_optimizer, step_inside, layout):
    model = Net().to(device, memory_format=layout)
    sharing, optimizer = share(model), make_optimizer(model)
    for task in "abbaab":
        before = state_of(model)
        optimizer.zero_grad()
        with sharing.task(task):
            backward(model)
            if step_inside:
                optimizer.step()
                assert_zero_where_pruned(model, sharing.masks[task])
        if not step_inside:
            optimizer.step()
        assert_changed_exactly(model, before, sharing.masks[task])


def test_gradients_of_several_tasks_accumulate_into_one_step():
    model = Net()
    sharing, before = share(model), state_of(model)
    for task in "ab":
        with sharing.task(task):
            backward(model)
    either = sharing.masks["a"] | sharing.masks["b"]
    assert torch.equal(model.head.weight.grad != 0, kept(either, "head.weight"))
    OPTIMIZERS["adamw"](model).step()
    assert_changed_exactly(model, before, either)


def share_with_ddp(rank):
    model = Net()
    sharing, ddp = share(model), nn.parallel.DistributedDataParallel(model)
    optimizer = OPTIMIZERS["adamw"](model)
    torch.manual_seed(rank)
    tasks = []
    for _, task in Mixer({"a": range(9), "b": range(9)}, steps=8):
        before = state_of(model)
        with sharing.task(task):
            step(ddp, optimizer)
        assert_changed_exactly(model, before, sharing.masks[task])
        tasks.append(task)
    return tasks, [weight.tolist() for weight in model.parameters()]


def test_ranks_stay_alike_when_a_mixer_chooses_the_task():
    first, second = on_ranks(2, share_with_ddp)
    assert first == second
    assert set(first[0]) == {"a", "b"}


def test_tasks_switch_under_autocast_and_inference_mode():
    model, x = Net().eval(), torch.randn(2, 3, 4, 4)
    sharing = share(model)

    def output(task):
        with torch.autocast("cpu"), sharing.task(task):
            return model(x)

    with torch.inference_mode():
        apart = [output(task) for task in "ab"]
    with torch.autocast("cpu"):
        assert_same([output(task) for task in "ab"], apart)


def test_blocks_nest_and_an_exception_loses_no_weight():
    model = Net()
    sharing, whole = share(model), state_of(model)
    with sharing.task("a"):
        with pytest.raises(ZeroDivisionError), sharing.task("b"):  # noqa: PT012
            assert_zero_where_pruned(model, sharing.masks["b"])
            raise ZeroDivisionError
        assert_zero_where_pruned(model, sharing.masks["a"])
    assert_same(model.state_dict(), whole)


def test_a_checkpoint_or_an_average_from_inside_a_block_has_the_other_tasks_weights():
    model = Net()
    model.tied = nn.Linear(20, 7)
    model.tied.weight = model.head.weight
    sharing, average = share(model), AveragedModel(model)
    with sharing.task("a"):
        step(model, OPTIMIZERS["adamw"](model))
        saved = state_of(model)
        average.update_parameters(model)
        for subnetwork in (model, copy.deepcopy(model)):
            assert_zero_where_pruned(subnetwork, sharing.masks["a"])
    assert model.head.weight.all()
    assert_same(saved, model.state_dict())
    assert_same(list(average.parameters()), list(model.parameters()))


def test_a_backward_pass_needs_a_task_until_the_sharing_is_closed():
    model = Net()
    with share(model) as sharing, pytest.raises(OrderError, match="belongs to no task"):
        backward(model)
    step(model, OPTIMIZERS["adamw"](model))
    assert (model.head.weight != Net().head.weight).all()
    with pytest.raises(OrderError, match="closed"), sharing.task("a"):
        pass


def test_every_missing_mask_is_named_and_sparsity_is_shown_once_they_load(capsys):
    model, files = Net(), {"a": "a.mask", "b": "b.mask"}
    with pytest.raises(FileError, match=r"a\.mask \(task 'a'\), b\.mask \(task 'b'\)"):
        SparseSharing(model, files)
    masks = draw_masks(model)
    for task, mask in masks.items():
        mask.save(files[task])
    assert SparseSharing(model, files).masks == masks
    assert capsys.readouterr().err.splitlines() == [
        f"billhook: task '{task}': {mask.remaining()} of 275 weights remain ({mask.share():.2%})"
        for task, mask in masks.items()
    ]


def test_bad_masks_are_named_and_leave_the_model_free():
    model = Net()
    sound = draw_masks(model)["a"]
    for masks, message in [
        ({}, "no masks"),
        ({"a": sound, "b": {"lstm.weight": [True]}}, r"'b'.*lstm\.weight"),
        ({"a": {"head.weight": [True]}}, r"'a'.*shape \(1,\) for 'head\.weight', not \(7, 20\)"),
        ({"a": sound, "b": {"head.weight": sound["head.weight"]}}, r"'b'.*conv\.weight"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            SparseSharing(model, masks)
    assert_same(model.state_dict(), Net().state_dict())
    backward(model)
    with pytest.warns(PruningWarning, match="'b' keeps no weight"):
        sharing = SparseSharing(model, {"a": sound, "b": sound - sound})
    with pytest.raises(ArgumentError, match="no mask for the task 'c'"), sharing.task("c"):
        pass
