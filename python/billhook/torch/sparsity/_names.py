"""Names of tensors, with and without the parts that torch.compile and DDP put into them."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from torch import Tensor, nn

from ...errors import ArgumentError
from ...sparsity import WeightMask

T = TypeVar("T")

# Where torch.compile and activation checkpointing keep the module that they wrap. DDP's "module"
# is apart, because a model may have a layer of that name.
_WRAPPED = ("_orig_mod", "_checkpoint_wrapped_module")


def unwrap(model: object) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    key = _wrapped_key(model)
    return model if key is None else unwrap(model._modules[key])


def _wrapped_key(module: nn.Module) -> str | None:
    if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return "module"
    return next((key for key in _WRAPPED if key in module._modules), None)


def plain_name(model: nn.Module, path: str) -> str:
    """What the tensor at `path` would be called if no part of the model were wrapped."""
    *parents, key = path.split(".")
    kept = []
    for part in parents:
        if part != _wrapped_key(model):
            kept.append(part)
        model = model.get_submodule(part)
    return ".".join([*kept, key])


def _without(words: Collection[str], name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in words)


def _match(given: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """The own name for each given one, however either model was wrapped. Others stay as given."""
    alike = defaultdict(list)
    for name in own:
        alike[_without((*_WRAPPED, "module"), name)].append(name)
    matches = {}
    for name in given:
        found = alike[_without((*_WRAPPED, "module"), str(name))]
        if len(found) > 1:
            found = [each for each in found if _without(_WRAPPED, each) == _without(_WRAPPED, name)]
        matches[name] = found[0] if found else name
    uses = Counter(matches.values())
    return {name: match if uses[match] == 1 else name for name, match in matches.items()}


def renamed(values: Mapping[str, T], own: Iterable[str]) -> dict[str, T]:
    return {match: values[name] for name, match in _match(values, own).items()}


def renamed_mask(mask: WeightMask, own: Collection[str]) -> WeightMask:
    return mask if all(name in own for name in mask) else WeightMask(renamed(mask, own))


def fit_state(model: nn.Module, state: object, source: str) -> Mapping[str, Any]:
    """`state` under the model's keys. load_state_dict would load half of one that does not fit."""
    if not isinstance(state, Mapping):
        raise ArgumentError(f"{source} must be a state_dict, not {type(state).__name__}")
    own = model.state_dict()
    if state.keys() != own.keys():
        state = OrderedDict(renamed(state, own))
        vars(state).update(getattr(own, "__dict__", {}))  # the modules' versions, by their keys
    if extra := [name for name in state if name not in own]:
        raise ArgumentError(f"{source} have {extra[0]!r}, which the model lacks")
    for name, tensor in own.items():
        if name not in state:
            raise ArgumentError(f"{source} lack the model's {name!r}")
        if isinstance(tensor, Tensor) and not isinstance(state[name], Tensor):
            raise ArgumentError(f"{source} have no tensor for {name!r}")
        if isinstance(tensor, Tensor) and state[name].shape != tensor.shape:
            raise ArgumentError(
                f"{source} have the shape {tuple(state[name].shape)} for {name!r}, "
                f"not {tuple(tensor.shape)}"
            )
    return state
