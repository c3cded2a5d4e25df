"""A run's files. run.pt is replaced last, so a kill at any point leaves a run that resumes."""

from __future__ import annotations

import os
import random
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from ... import _convert
from ..._convert import StrPath
from ...errors import CheckpointError, FileError
from ...sparsity import WeightMask

FORMAT = 1


class RunFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(os.fsdecode(_convert.path("folder", path))).absolute()
        self._run = self.path / "run.pt"

    def weights_of(self, round: int) -> Path:
        return self.path / f"round-{round}.pt"

    def save_round(self, round: int, weights: Mapping[str, Any], mask: WeightMask) -> None:
        _write(self.weights_of(round), weights)
        mask.save(self.weights_of(round).with_suffix(".mask"))

    def save_run(self, run: Mapping[str, Any]) -> None:
        _write(self._run, {"format": FORMAT, **run})

    def load_run(self) -> dict[str, Any] | None:
        """None if there is none yet. A folder that cannot be made fails now, before training."""
        with _file_errors(f"cannot use the folder {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._run.exists():
                return None
        run = read(self._run)
        version = run.get("format") if isinstance(run, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise CheckpointError(f"{self._run} is from a later release of billhook")
        if version != FORMAT or not run.keys() >= {"model", "pruner", "generators"}:
            raise CheckpointError(f"{self._run} was not written by a weight pruner")
        return dict(run)


@contextmanager
def _file_errors(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise FileError(f"{failure}: {cause.strerror or cause}") from cause


def read(path: StrPath) -> Any:
    with _file_errors(f"cannot read {path}"), Path(path).open("rb") as file:
        try:
            _require_intact(file)
            return torch.load(file, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception as cause:  # torch.load has no error class of its own
            raise CheckpointError(f"{path} is damaged, or is no file of plain tensors") from cause


def _require_intact(file: BinaryIO) -> None:
    """torch.save writes checksums, unless it is told not to, but torch.load ignores them."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if (
                all(part.CRC or not part.file_size for part in archive.infolist())
                and archive.testzip()
            ):
                raise zipfile.BadZipFile("a checksum differs")
    file.seek(0)


def _write(path: Path, content: object) -> None:
    target = path.resolve()  # a link stays a link
    draft = target.with_suffix(".part")
    with _file_errors(f"cannot write {path}"):
        try:
            with _open_like(draft, target) as file:
                try:
                    torch.save(content, file)
                except RuntimeError as error:  # which is how it reports a full disk
                    raise error.__context__ or error from None
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def _open_like(draft: Path, target: Path) -> Iterator[BinaryIO]:
    """A new file, which nobody can read who cannot read the one that it is to replace."""
    old = target.stat() if target.exists() else None
    draft.unlink(missing_ok=True)
    with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as file:
        if old:
            mode = stat.S_IMODE(old.st_mode)
            with suppress(OSError):  # only root may give a file away, and some disks have no modes
                os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            if os.fstat(file.fileno()).st_gid != old.st_gid:
                mode &= ~stat.S_IRWXG
            with suppress(OSError):
                os.fchmod(file.fileno(), mode)
        yield file


# ---- The global generators, which shuffle the data and drive dropout -----------------------------


def random_state() -> dict[str, Any]:
    kind, keys, *rest = np.random.get_state()  # noqa: NPY002
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
    }


def set_random_state(state: Mapping[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])  # noqa: NPY002
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"])
