"""A logger that prints on rank 0 only."""

import logging
import os

from .._convert import StrPath
from .world import launched_rank


def init_log(
    name: str | None,
    rank: int | None = None,
    level: int | str = logging.INFO,
    log_file: StrPath | None = None,
) -> logging.Logger:
    """Sends a logger to standard error, and appends it to `log_file`, on rank 0.

    `rank` defaults to that of torch.distributed, or until that is initialised, to the launcher's
    RANK. Calling this again repeats no line.
    """
    rank = launched_rank() if rank is None else rank
    logger = logging.getLogger(name)
    logger.setLevel(level)
    if rank != 0:
        logger.addFilter(_silence)
    else:
        logger.removeFilter(_silence)

    path = os.path.realpath(log_file) if log_file and rank == 0 else None
    for target in filter(None, ("stderr", path)):
        label = f"billhook:{name}:{target}"
        handler = next((known for known in logger.handlers if known.name == label), None)
        if handler is None:
            handler = (
                logging.FileHandler(target, encoding="utf-8")
                if target == path
                else logging.StreamHandler()
            )
            handler.name = label
            logger.addHandler(handler)
        handler.filters = [] if rank == 0 else [_silence]  # a child's records skip the logger's
        line = f"%(asctime)s-rk{rank}-%(filename)s#%(lineno)d:%(message)s"
        handler.setFormatter(logging.Formatter(line))
    return logger


def _silence(_: logging.LogRecord) -> bool:
    return False
