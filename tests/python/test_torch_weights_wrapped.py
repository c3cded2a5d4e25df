"""Weight pruning with what wraps an optimiser or a model, and with averages of the weights."""

import copy
import shutil
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from billhook import ArgumentError, CheckpointError, OrderError, PruningWarning
from billhook.torch import SparseSharing, WeightPruner
from sparse_models import (
    OPTIMIZERS,
    Net,
    assert_same,
    assert_zero_where_pruned,
    backward,
    evaluate,
    state_of,
    step,
    train,
)
from test_torch_sharing import assert_changed_exactly, share
from test_torch_weights import halved
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

STORED = Path(__file__).parents[1] / "data" / "v1-compiled-block"

# ---- Optimisers around others --------------------------------------------------------------------


def lookahead(inner, base=torch.optim.Optimizer, *, initialise=False):
    """Of a new class each time, which no earlier pruner can have seen."""

    class Lookahead(base):
        def __init__(self):
            if initialise:
                super().__init__(inner.param_groups, inner.defaults)
            self.param_groups, self.defaults = inner.param_groups, inner.defaults
            self.slow = {p: p.detach().clone() for p in inner.param_groups[0]["params"]}

        def zero_grad(self):
            inner.zero_grad()

        def step(self):
            inner.step()
            for parameter, slow in self.slow.items():
                parameter.data.copy_(slow.lerp_(parameter.data, 0.5))

    return Lookahead()


def scheduled(optimizer):
    torch.optim.lr_scheduler.StepLR(optimizer, 1)
    return optimizer


WRAPPERS = {
    "subclass": lookahead,
    "initialised": lambda inner: lookahead(inner, initialise=True),
    "plain class": lambda inner: lookahead(inner, object),
    "scheduled": lambda inner: scheduled(lookahead(inner)),
    "twice": lambda inner: lookahead(lookahead(inner), object),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


@each_wrapper
def test_a_wrapper_brings_no_weight_back(wrap):
    model = Net()
    optimizer = wrap(OPTIMIZERS["momentum"](model))
    sparse = WeightPruner(model, final=0.25, rounds=2)
    while sparse.prune():
        before = model.head.weight.clone()
        step(model, optimizer)
        assert_zero_where_pruned(model, sparse.mask)
        assert not torch.equal(model.head.weight[before != 0], before[before != 0])
    sparse.close()
    step(model, optimizer)
    assert model.head.weight.all()


def test_master_copies_bring_no_weight_back():
    model, other = Net().bfloat16(), Net()
    masters = {p: p.detach().float() for p in model.parameters()}
    inner = torch.optim.SGD(masters.values(), 0.1)

    class MixedPrecision:
        zero_grad = model.zero_grad

        def step(self):
            for parameter, master in masters.items():
                master.grad = parameter.grad.float()
            inner.step()
            for parameter, master in masters.items():
                parameter.data.copy_(master)

    mask = halved(model).mask
    halved(other)
    other.load_state_dict(Net().state_dict())
    step(model, MixedPrecision())
    assert_zero_where_pruned(model, mask)
    assert other.head.weight.all()


@each_wrapper
def test_a_wrappers_step_changes_the_weights_of_the_tasks_that_gave_gradients(wrap):
    model = Net()
    optimizer, sharing = wrap(OPTIMIZERS["adamw"](model)), share(model)
    for task in "aba":
        before = state_of(model)
        optimizer.zero_grad()
        with sharing.task(task):
            backward(model)
        optimizer.step()
        assert_changed_exactly(model, before, sharing.masks[task])


# ---- Averages ------------------------------------------------------------------------------------


@pytest.mark.parametrize("kind", [{}, {"multi_avg_fn": get_ema_multi_avg_fn(0.9)}])
def test_an_averaged_model_forgets_pruned_weights(kind):
    model = Net()
    average = AveragedModel(model, **kind)
    average.update_parameters(model)
    mask = halved(model).mask
    average.update_parameters(model)
    assert_zero_where_pruned(average.module, mask)


def train_and_average(model):
    train(model)
    for parameter, start in zip(model.parameters(), Net().parameters(), strict=True):
        parameter.data.lerp_(start.data, 0.5)


def test_an_average_that_is_copied_in_is_masked_before_it_is_evaluated_and_saved():
    sparse = WeightPruner(Net(), final=0.25, rounds=2, include="head", folder="run")
    results = sparse.run(train_and_average, lambda model: model.head.weight.count_nonzero())
    assert [each.metric for each in results.rounds] == [140, 70, 35]
    assert torch.load("run/round-2.pt")["head.weight"].count_nonzero() == 35


def test_a_loop_of_ones_own_saves_no_pruned_weight_and_records_no_metric_of_them():
    sparse = WeightPruner(Net(), final=0.5, rounds=1, include="head", folder="run")
    for round in sparse.rounds():
        train_and_average(sparse.model)
        if round:
            with pytest.raises(OrderError, match=r"'head\.weight' are not zero.*apply"):
                sparse.record(1)
    assert torch.load("run/round-1.pt")["head.weight"].count_nonzero() == 70


def train_with_copy(model, average):
    for _ in range(3):
        step(model, OPTIMIZERS["adamw"](model))
        for mean, parameter in zip(average.parameters(), model.parameters(), strict=True):
            mean.data.lerp_(parameter.data, 0.001)


def test_an_average_in_a_copy_of_the_model_is_masked_before_it_is_evaluated():
    sparse = WeightPruner(Net(), final=0.25, rounds=2, include="head")
    average = copy.deepcopy(sparse.model).requires_grad_(False)
    results = sparse.run(
        lambda model: train_with_copy(model, average), lambda _: average.head.weight.count_nonzero()
    )
    assert [each.metric for each in results.rounds] == [140, 70, 35]
    assert_zero_where_pruned(average, sparse.mask)


def test_no_metric_is_recorded_beside_an_average_with_pruned_weights():
    model = Net()
    average = copy.deepcopy(model)
    sparse = halved(model)
    train_with_copy(model, average)
    with pytest.raises(OrderError, match=r"holds an average.*apply"):
        sparse.record(1)
    sparse.apply()
    assert sparse.record(1).metric == 1
    assert_zero_where_pruned(average, sparse.mask)


def test_copies_that_are_no_average_are_left_alone():
    model = Net()
    teacher, reloaded, trained, pruned = copies = [copy.deepcopy(model) for _ in range(4)]
    sparse = halved(model)
    train(trained)
    reloaded.load_state_dict(trained.state_dict())
    WeightPruner(pruned, final=0.75, rounds=1).prune()
    before = [state_of(each) for each in copies]
    train(model)
    sparse.record(1)
    sparse.apply()
    for each, state in zip(copies, before, strict=True):
        assert_same(each.state_dict(), state)
    assert teacher.head.weight.all()


# ---- Names ---------------------------------------------------------------------------------------


def compiled(module):
    return torch.compile(module, backend="eager")


def ddp(module):
    return nn.parallel.DistributedDataParallel(module)


def with_head(wrap):
    model = Net()
    model.head = wrap(model.head)
    return model


NESTINGS = [
    Net,
    lambda: compiled(ddp(Net())),
    lambda: ddp(compiled(with_head(compiled))),
    lambda: with_head(lambda head: compiled(ddp(head))),
    lambda: with_head(checkpoint_wrapper),
]


@pytest.fixture
def _one_rank():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.usefixtures("_one_rank")
@pytest.mark.parametrize("make", NESTINGS)
def test_weights_masks_and_scores_fit_however_either_model_is_wrapped(make):
    for make_other in NESTINGS:
        other = make_other()
        for parameter in other.parameters():
            parameter.data += 0.05
        named = {name: w for name, w in other.named_parameters() if "bias" not in name}
        mask = {name: w > 0 for name, w in named.items()}
        model = make()
        sparse = WeightPruner(model, weights=other.state_dict(), mask=mask, transport=None)
        assert list(sparse.mask) == ["conv.weight", "norm.weight", "head.weight"]
        assert_same(sparse.weights["head.weight"], (Net().head.weight + 0.05).relu())
        sparse.attach("scores", named)
        assert SparseSharing(model, {"a": mask}).masks["a"] == sparse.mask


@pytest.mark.usefixtures("_one_rank")
@pytest.mark.parametrize("make", NESTINGS)
def test_a_filter_may_be_a_name_as_the_wrapped_model_gives_it(make):
    def chosen(**filters):
        return list(WeightPruner(make(), transport=None, **filters).mask)

    head = [name for name, _ in make().named_parameters()][-2]
    assert chosen(include=head) == chosen(include="head.weight") == ["head.weight"]
    assert chosen(include=[head, "conv"]) == ["conv.weight", "head.weight"]
    assert chosen(exclude=[head, "norm"]) == ["conv.weight"]
    with pytest.raises(ArgumentError, match="lstm"):
        chosen(include=[head, "lstm"])
    with pytest.warns(PruningWarning, match="lstm"):
        chosen(exclude=[head, "lstm"])


def test_a_layer_that_is_called_module_keeps_its_own_weights():
    def make():
        return nn.ModuleDict(
            {"module": nn.ModuleDict({"a": nn.Linear(2, 2)}), "a": nn.Linear(2, 2)}
        )

    model, start = make(), make()
    sparse = WeightPruner(model, weights=compiled(start).state_dict())
    assert list(sparse.mask) == ["module.a.weight", "a.weight"]
    assert_same(model.state_dict(), start.state_dict())


def test_a_run_is_resumed_and_swept_with_other_wrappers():
    results = WeightPruner(Net(), rounds=1, folder="run").run(train, evaluate)
    sparse = WeightPruner(with_head(checkpoint_wrapper), rounds=1, folder="run")
    assert sparse.results() == results
    sparse = WeightPruner(with_head(compiled), rounds=1, folder="run")
    sweep = sparse.sweep(lambda _: sum(w.count_nonzero() for w in sparse.weights.values()))
    assert [each.metric for each in sweep.rounds] == [280, 28]


def test_a_stored_folder_with_a_wrapper_in_its_names_resumes():
    """See tests/data/README.md."""
    shutil.copytree(STORED, "run")
    model = nn.Sequential(compiled(nn.Linear(4, 2)))
    with pytest.raises(CheckpointError, match="2 rounds"):
        WeightPruner(model, final=0.25, rounds=3, folder="run")
    sparse = WeightPruner(model, final=0.25, rounds=2, folder="run")
    assert model[0].weight.tolist() == [[0, 0, 0, 0], [15, 16, 17, 18]]
    assert next(sparse.rounds()) == 2
    assert model[0].weight.tolist() == [[0, 0, 0, 0], [0, 0, 7, 8]]
    assert copy.deepcopy(sparse).mask == sparse.mask
