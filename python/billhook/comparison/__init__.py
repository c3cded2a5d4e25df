"""Compares policies with the tuned unpruned run, on your own training function."""

from .experiment import compare
from .results import Comparison, Difference, Result, SpeedUp
from .runs import Run

__all__ = ["Comparison", "Difference", "Result", "Run", "SpeedUp", "compare"]
