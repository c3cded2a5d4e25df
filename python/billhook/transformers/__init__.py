"""Pruning with Hugging Face's Trainer."""

from .losses import Losses
from .trainer import PruningTrainer

__all__ = ["Losses", "PruningTrainer"]
