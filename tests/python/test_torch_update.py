"""What `update` returns and records. Each test runs on the CPU, and on a GPU where there is one."""

import numpy as np
import pytest
import torch
from billhook import ArgumentError
from billhook.torch import Pruner

GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
FLOATS = [torch.float32, torch.float16, torch.bfloat16, torch.float64]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=GPU)])
def device(request):
    return request.param


class Epoch:
    """The second epoch of 32 samples, whose plan has weights of 1 and 2."""

    def __init__(self, device, count=8, **settings):
        self.pruner = Pruner(range(32), "infobatch", epochs=8, **settings)
        self.pruner.observe(self.pruner.plan().ids, np.arange(32.0))
        plan = self.pruner.plan()
        self.ids = torch.from_numpy(plan.ids[:count])
        self.weights = torch.from_numpy(plan.weights[:count]).to(device)
        assert set(self.weights.tolist()) == {1, 2}

    def scores(self):
        self.pruner.plan()
        return torch.from_numpy(self.pruner.scores())[self.ids]


def random(*shape, device, dtype=torch.float32):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(1))
    return values.to(device, dtype).requires_grad_()


def assert_same_loss(actual, expected, losses):
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, losses) for x in (actual, expected)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_per_sample_losses_give_the_weighted_mean_and_stay_as_they_were(device, dtype):
    epoch, losses = Epoch(device), random(8, device=device, dtype=dtype)
    before = losses.detach().clone()
    loss = epoch.pruner.update(epoch.ids, losses)
    assert loss.dtype == torch.promote_types(dtype, torch.float32)
    assert_same_loss(loss, (losses * epoch.weights).sum() / 8, losses)
    assert torch.equal(losses, before)
    assert epoch.pruner.stats.cursor == 8
    assert torch.equal(epoch.scores(), before.float().cpu())


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids, _: ids.tolist(),
        lambda ids, _: ids.numpy().astype(np.uint16),
        lambda ids, device: ids.to(device, torch.int32),
        lambda ids, device: ids.to(device).repeat_interleave(2)[::2],
    ],
)
def test_ids_and_losses_may_be_of_any_kind_and_stride(device, convert):
    epoch, losses = Epoch(device), random(8, 3, device=device)[:, 1]
    epoch.pruner.update(convert(epoch.ids, device), losses)
    assert torch.equal(epoch.scores(), losses.detach().cpu())


def test_a_batch_mean_is_scaled_by_the_mean_weight(device):
    epoch, mean = Epoch(device, score_decay=0.9), random(device=device)
    before = torch.from_numpy(epoch.pruner.scores())[epoch.ids]
    assert_same_loss(epoch.pruner.update(epoch.ids, mean), mean * epoch.weights.mean(), mean)
    torch.testing.assert_close(epoch.scores(), 0.9 * before + 0.1 * mean.item())


@pytest.mark.parametrize("count", [None, 50, torch.tensor(50)])
@pytest.mark.parametrize("packed", [False, True])
def test_tokens_give_the_weighted_sum_over_their_count(device, packed, count):
    epoch, losses = Epoch(device), random(8, 8, device=device)
    mask = torch.ones(8, 8, device=device).tril().bool()
    if packed:
        stray = torch.full((2,), torch.nan, device=device)
        given = torch.cat([stray, losses[mask], stray])
        layout = {"offsets": 2 + torch.arange(9).cumsum(0)}
    else:
        given, layout = losses.masked_fill(~mask, torch.nan), {"mask": mask.long()}
    loss = epoch.pruner.update(epoch.ids, given, count=count, **layout)
    total = (losses * mask * epoch.weights[:, None]).sum()
    assert_same_loss(loss, total / (36 if count is None else 50), losses)
    torch.testing.assert_close(
        epoch.scores(), ((losses * mask).sum(1) / mask.sum(1)).detach().cpu()
    )


def test_a_batch_with_nothing_in_it_has_a_loss_of_zero(device):
    epoch, losses = Epoch(device), random(8, 3, device=device)
    assert epoch.pruner.update(epoch.ids, losses, mask=torch.zeros(8, 3)) == 0
    assert epoch.pruner.update([], losses[:0, 0]) == 0
    mask = torch.zeros(8, 3, device=device)
    assert epoch.pruner.update(epoch.ids, losses, mask=mask, count=mask.sum()) == 0


def test_a_loss_that_is_not_finite_reaches_the_scaler_but_not_the_scores(device):
    epoch, losses = Epoch(device), torch.ones(8, device=device)
    losses[3] = torch.inf
    assert epoch.pruner.update(epoch.ids, losses).isinf()
    assert epoch.scores().isnan().tolist() == [index == 3 for index in range(8)]


@pytest.mark.parametrize("per_token", [False, True])
def test_accumulation_gives_the_gradient_of_one_large_batch(device, per_token):
    losses = random(8, 8, device=device) if per_token else random(8, device=device)
    mask = torch.ones(8, 8, device=device).tril()

    def loss(parts):
        epoch = Epoch(device)
        return sum(
            epoch.pruner.update(
                epoch.ids[part],
                losses[part],
                mask=mask[part] if per_token else None,
                count=None if parts == 1 else mask.sum() if per_token else 8,
            )
            for part in torch.arange(8).chunk(parts)
        )

    assert_same_loss(loss(4), loss(1), losses)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_mixed_precision_gives_the_gradient_of_full_precision(device, dtype):
    epoch, x, weight = Epoch(device), random(8, 4, device=device), random(4, 1, device=device)
    scaler = torch.amp.GradScaler(device, init_scale=1024)
    with torch.autocast(device, dtype):
        losses = (x @ weight)[:, 0]
        assert losses.dtype == dtype
        loss = epoch.pruner.update(epoch.ids, losses)
    scaler.scale(loss).backward()
    expected = (x * epoch.weights[:, None]).mean(0)
    torch.testing.assert_close(weight.grad[:, 0] / 1024, expected, rtol=0.02, atol=0)


def test_scores_and_signals_can_be_tensors(device):
    source = "return { plan = function(ctx) return ctx:keep(ctx.signals.wrong:ge(1)) end }"
    pruner = Pruner(range(4), policy_source=source, epochs=3, signals=["other", "wrong"])
    losses = random(4, device=device, dtype=torch.bfloat16)
    ids = torch.arange(4, device=device)
    pruner.score(ids[:2], losses[:2], signals={"wrong": ids[:2] > 0})
    pruner.score(ids[2:], losses[2:, None], mask=[[1], [1]], signals={"wrong": [1, 0]})
    assert sorted(pruner.plan().ids) == [1, 2]
    assert pruner.scores().tolist() == losses.tolist()
    pruner.update([1, 2], losses[:2], signals={"wrong": ids[:2] > 0})
    assert pruner.plan().ids.tolist() == [2]


def test_update_works_under_a_default_dtype_and_without_gradients(device):
    epoch, losses = Epoch(device), random(8, device=device)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            loss = epoch.pruner.update(epoch.ids, losses)
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(loss, (losses * epoch.weights).mean())


def test_update_works_inside_a_compiled_function(device):
    epoch, losses = Epoch(device), random(8, device=device)
    step = torch.compile(lambda ids, x: epoch.pruner.update(ids, x * 2), backend="aot_eager")
    loss = step(epoch.ids[:4], losses[:4]) + step(epoch.ids[4:], losses[4:])
    assert_same_loss(loss, (losses * epoch.weights).sum() / 2, losses)
    assert torch.equal(epoch.scores(), 2 * losses.detach().cpu())


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"losses": torch.ones(8, 1)}, ArgumentError, r"shape \(8, 1\), without a mask"),
        ({"losses": torch.ones(1)}, ArgumentError, r"shape \(1,\).* 8 ids"),
        ({"losses": torch.ones(8, 2), "mask": torch.ones(8, 1)}, ArgumentError, r"\(8, 1\)"),
        ({"losses": torch.ones(8, 2, 2), "mask": torch.ones(8, 2, 2)}, ArgumentError, "8, 2, 2"),
        ({"losses": torch.arange(8)}, TypeError, "not torch.int64"),
        ({"losses": 0.5}, TypeError, "must be a tensor, not float"),
        ({"ids": torch.ones(8)}, TypeError, "ids must be integers"),
        ({"ids": torch.ones(8, 1).long()}, ArgumentError, r"ids .* \(8, 1\)"),
        ({"scores": torch.ones(7)}, ArgumentError, r"scores has the shape \(7,\)"),
        ({"count": 0}, ArgumentError, "count must be a positive number"),
        ({"count": torch.ones(8)}, ArgumentError, r"count .* \(8,\)"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(device, change, kind, message):
    epoch = Epoch(device)
    before = epoch.pruner.state_dict()["checkpoint"]
    arguments = {"ids": epoch.ids, "losses": torch.ones(8), **change}
    with pytest.raises(kind, match=message):
        epoch.pruner.update(
            **{k: v.to(device) if torch.is_tensor(v) else v for k, v in arguments.items()}
        )
    assert torch.equal(epoch.pruner.state_dict()["checkpoint"], before)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((8,), {}),
        ((), {}),
        ((8, 3), {"mask": torch.arange(24).view(8, 3) % 5 > 0}),
        ((16,), {"offsets": range(0, 17, 2)}),
    ],
)
def test_scores_are_recorded_in_place_of_the_losses(device, shape, layout):
    epoch, losses = Epoch(device), random(*shape, device=device)
    scores = random(8, device=device, dtype=torch.bfloat16) - 5
    loss = epoch.pruner.update(epoch.ids, losses, scores=scores, **layout)
    plain = Epoch(device, score_decay=0.0 if shape else 1e-9)  # a bare batch mean would warn
    assert_same_loss(loss, plain.pruner.update(plain.ids, losses, **layout), losses)
    assert torch.equal(epoch.scores(), scores.detach().float().cpu())


def test_a_covariate_needs_no_other_declaration(device):
    pruner = Pruner(range(9), "infobatch", epochs=8, signals=["other"], covariate="t")
    ids = torch.from_numpy(pruner.plan().ids)
    losses = (10.0 ** (ids % 3) * 2 ** (ids // 3)).to(device)
    with pytest.raises(ArgumentError, match="lack the covariate 't'"):
        pruner.update(ids, losses)
    pruner.update(ids, losses, signals={"t": ids % 3})
    pruner.plan()
    assert pruner.scores().tolist() == [37] * 3 + [74] * 3 + [148] * 3
