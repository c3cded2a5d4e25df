"""The pruner's file in a Trainer's checkpoint folder."""

from pathlib import Path
from typing import Any

from transformers import Trainer
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from ..errors import CheckpointError
from ..pruner import Pruner

CHECKPOINT_NAME = "pruner.ckpt"


def save_pruner(pruner: Pruner, trainer: Trainer, trial: Any) -> None:
    """Collective. It goes before Trainer's own files, so that a finished checkpoint has it."""
    if trainer.args.save_only_model:
        return
    pruner.sync()
    if trainer.args.should_save:
        name = f"{PREFIX_CHECKPOINT_DIR}-{trainer.state.global_step}"
        folder = Path(trainer._get_output_dir(trial=trial), name)
        folder.mkdir(parents=True, exist_ok=True)
        pruner.save(folder / CHECKPOINT_NAME)


def pruner_file(folder: str) -> Path:
    path = Path(folder, CHECKPOINT_NAME)
    if not path.exists():
        raise CheckpointError(
            f"{path} is missing, so the run cannot resume: to start from these weights, load "
            f"them with from_pretrained"
        )
    return path


def load_pruner(pruner: Pruner, folder: str) -> None:
    """As under Trainer, the arguments set the length."""
    pruner.load(pruner_file(folder), new_schedule=True)
