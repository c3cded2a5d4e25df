"""Training meters and progress lines, with the interface of the `utils.py` that many training
scripts carry. They work with torch.distributed if it is initialised, and without PyTorch too."""

from .choice import random_choice_iterators, synchronize_random_choice
from .log import init_log
from .logger import MetricLogger, MultiDataIterMetricLogger
from .value import SmoothedValue
from .world import get_rank

__all__ = [
    "MetricLogger",
    "MultiDataIterMetricLogger",
    "SmoothedValue",
    "get_rank",
    "init_log",
    "random_choice_iterators",
    "synchronize_random_choice",
]
