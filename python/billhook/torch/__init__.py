"""billhook for PyTorch. Nothing of PyTorch's is patched."""

from .data import Collate, IndexedDataset, PlanSampler
from .distributed import GroupTransport
from .pruner import Pruner
from .schedule import ProgressLR, cosine, linear

__all__ = [
    "Collate",
    "GroupTransport",
    "IndexedDataset",
    "PlanSampler",
    "ProgressLR",
    "Pruner",
    "cosine",
    "linear",
]
