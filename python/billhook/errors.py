"""One exception class for each status of the engine. A call that raises one has changed nothing."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE = Path(__file__).parent


class Error(Exception):
    """The base of all of billhook's errors."""


class ArgumentError(Error, ValueError):
    """A setting, parameter, id, shape or other input is wrong."""


class OrderError(Error, RuntimeError):
    """The call does not fit where the run stands."""


class PolicyError(Error):
    """The script failed, or proposed an invalid plan."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class CheckpointError(Error):
    """The checkpoint is damaged, too new, or from another run."""


class RanksError(Error):
    """The ranks differ in something that they must agree on."""


class TransportError(Error):
    """A rank is dead or stuck. Every later collective call fails too."""


class DeviceError(Error):
    """There is no GPU, or it has failed."""


class InterruptError(Error):
    """The script was stopped by `interrupt`, or by Ctrl-C on another rank."""


class PruningWarning(UserWarning):
    """The run goes on, but probably not as intended."""


BY_STATUS: dict[str, type[Error]] = {
    "BH_ERROR_ARGUMENT": ArgumentError,
    "BH_ERROR_ORDER": OrderError,
    "BH_ERROR_POLICY": PolicyError,
    "BH_ERROR_MEMORY": OutOfMemoryError,
    "BH_ERROR_FILE": FileError,
    "BH_ERROR_CHECKPOINT": CheckpointError,
    "BH_ERROR_RANKS": RanksError,
    "BH_ERROR_TRANSPORT": TransportError,
    "BH_ERROR_DEVICE": DeviceError,
    "BH_ERROR_INTERRUPTED": InterruptError,
}


def warn(message: str) -> None:
    """Warns in the name of the first caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, PruningWarning, stacklevel=level)
