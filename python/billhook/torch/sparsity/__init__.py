"""Weight pruning and sparse sharing for PyTorch modules."""

from .pruner import WeightPruner
from .sharing import SparseSharing

__all__ = ["SparseSharing", "WeightPruner"]
