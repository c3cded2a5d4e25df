"""Weight pruning on NumPy arrays, and the masks that it leaves."""

from .mask import Overlap, WeightMask
from .pruner import WeightPruner
from .results import Round, Sweep
from .settings import WeightSettings

__all__ = ["Overlap", "Round", "Sweep", "WeightMask", "WeightPruner", "WeightSettings"]
