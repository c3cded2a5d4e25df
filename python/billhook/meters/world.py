"""What the meters ask of PyTorch. A program that has not imported it has one rank and no GPU."""

import os
import sys
from typing import Any

from ..transport import Transport

_DEFAULT_TIMEOUT = 600


def loaded_torch() -> Any:
    return sys.modules.get("torch")


def _distributed() -> Any:
    dist = getattr(loaded_torch(), "distributed", None)
    return dist if dist and dist.is_available() and dist.is_initialized() else None


def get_rank() -> int:
    """This process's rank in torch.distributed, or 0."""
    return int(dist.get_rank()) if (dist := _distributed()) else 0


def launched_rank() -> int:
    """The same, but from the launcher's environment until torch.distributed is initialised."""
    announced = os.environ.get("RANK", "")
    return int(announced) if announced.isdecimal() and not _distributed() else get_rank()


def transport() -> Transport | None:
    """The default group. Making one of our own would be collective, and cost more than a sync."""
    dist = _distributed()
    if not dist or dist.get_world_size() == 1:
        return None
    from ..torch.distributed import GroupTransport

    return GroupTransport(dist.group.WORLD)


def timeout(transport: Transport | None) -> float:
    """The seconds to wait for a slow rank: as long as the user's process group would."""
    if _distributed():
        from ..torch.distributed import GroupTransport, _timeout_of

        if isinstance(transport, GroupTransport):
            return _timeout_of(transport.group)
    return _DEFAULT_TIMEOUT


def peak_gpu_bytes() -> int:
    torch = loaded_torch()
    return int(torch.cuda.max_memory_allocated()) if torch and torch.cuda.is_initialized() else 0
