"""Finds the copies of a model that hold a running average of it, as timm's ModelEma does.

No hook sees their updates, and a dense teacher is a copy too. What tells an average is that its
pruned weights all decay towards the model's zeros.
"""

import gc
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ._masking import TensorMask
from ._names import plain_name

_SAMPLED = 64  # pruned weights of each tensor


@dataclass(frozen=True)
class _Sample:
    path: str
    mask: TensorMask
    places: Tensor
    values: Tensor


class Averages:
    """Make it when the masks change. A later copy of the model has the zeros from its start."""

    def __init__(self, model: nn.Module, masks: Mapping[str, TensorMask]) -> None:
        self._copies = [
            (weakref.ref(copy), samples)
            for copy in (_others_like(model) if masks else ())
            if (samples := list(_sample(copy, masks)))
        ]

    def weights(self) -> Iterator[tuple[Tensor, TensorMask]]:
        """Those of each copy that has since turned out to be an average, with their masks."""
        for find, samples in self._copies:
            if (copy := find()) is None:
                continue
            weights = _parameters(copy)
            pairs = [(weights.get(each.path), each) for each in samples]
            found = [(w, each) for w, each in pairs if w is not None and each.mask.fits(w)]
            if found and _has_decayed(found):
                yield from ((weight, each.mask) for weight, each in found)


def _others_like(model: nn.Module) -> list[nn.Module]:
    alike = (each for each in gc.get_referrers(type(model)) if type(each) is type(model))
    return [each for each in alike if each is not model and "_modules" in vars(each)]


def _parameters(module: nn.Module) -> dict[str, Tensor]:
    return {
        path: each.detach()
        for path, each in module.named_parameters(remove_duplicate=False)
        if type(each) is nn.Parameter and each.layout == torch.strided and not each.is_meta
    }


def _sample(copy: nn.Module, masks: Mapping[str, TensorMask]) -> Iterator[_Sample]:
    for path, weight in _parameters(copy).items():
        mask = masks.get(plain_name(copy, path))
        if mask and mask.fits(weight):
            places = (mask.masked(weight) != weight).flatten().nonzero().flatten()
            if len(places):
                places = places[:: -(-len(places) // _SAMPLED)].to("cpu", copy=True)
                yield _Sample(path, mask, places, _read(weight, places))


def _read(weight: Tensor, places: Tensor) -> Tensor:
    return weight.flatten()[places].to("cpu", torch.float64)


def _has_decayed(found: list[tuple[Tensor, _Sample]]) -> bool:
    """None has grown or changed its sign, and most have shrunk. Zeros are another mask's work."""
    ratios = torch.cat([_read(weight, each.places) / each.values for weight, each in found])
    shrunk = (ratios > 0) & (ratios < 1)
    return bool(((ratios >= 0) & (ratios <= 1)).all() and 2 * shrunk.sum() > len(ratios))
