"""Runs the training program, and remembers each finished run."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import groupby
from pathlib import Path

from .entrants import ComparisonError, Entrant


@dataclass(frozen=True)
class Run:
    """The line of JSON that a training program prints for each seed."""

    seed: int
    accuracy: float
    samples: int
    weighted: bool  # if not, normalize_weights would have changed nothing

    @classmethod
    def from_json(cls, text: str | bytes) -> "Run":
        """Raises a ValueError that says what is wrong. Other keys are the trainer's own."""
        try:
            given = json.loads(text)
            run = cls(*(given[field.name] for field in fields(cls)))
        except KeyError as key:
            raise ValueError(f"it lacks {key}") from None
        except (ValueError, TypeError):
            raise ValueError("it is not a JSON object") from None
        if type(run.accuracy) not in (int, float) or not 0 <= run.accuracy <= 1:
            raise ValueError("accuracy must be a number from 0 to 1")
        if (type(run.seed), type(run.samples), type(run.weighted)) != (int, int, bool):
            raise ValueError("seed and samples must be whole numbers, and weighted true or false")
        return run


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _stretches(seeds: Sequence[int]) -> Iterator[list[int]]:
    """Splits rising seeds where they skip one."""
    for _, pairs in groupby(enumerate(seeds), lambda pair: pair[1] - pair[0]):
        yield [seed for _, seed in pairs]


class Trainer:
    def __init__(self, program: Path, data: Path, flags: Sequence[str], cache: Path) -> None:
        interpreter = [sys.executable] if program.suffix == ".py" else []
        self._command = [*interpreter, str(program.absolute()), "--json", f"--data={data}", *flags]
        self._cache = cache
        files = [program, *sorted(data.glob("*-ubyte.gz"))]
        self._identity = [*(_digest(file.read_bytes()) for file in files), *flags]

    def runs(
        self, entrant: Entrant, save: float | None, seeds: Sequence[int], normalize: bool = False
    ) -> list[Run]:
        """A run for each seed. Only those that are not in the cache are trained."""
        flags = [f"--params={entrant.params}"]
        flags += [f"--save={save}"] * (save is not None) + ["--normalize-weights"] * normalize
        key = _digest(json.dumps([self._identity, _digest(entrant.source), flags]).encode())

        found = {seed: run for seed in seeds if (run := self._recall(key, seed))}
        for stretch in _stretches([seed for seed in seeds if seed not in found]):
            for run in self._train(entrant, flags, stretch):
                self._remember(key, run)
                found[run.seed] = run
        if set(found) != set(seeds):
            raise ComparisonError(f"{entrant.label}: the trainer did not report one run a seed")
        return [found[seed] for seed in seeds]

    def _recall(self, key: str, seed: int) -> Run | None:
        try:
            return Run.from_json((self._cache / f"{key}-{seed}.json").read_bytes())
        except (FileNotFoundError, ValueError):  # a damaged one is trained again
            return None

    def _remember(self, key: str, run: Run) -> None:
        self._cache.mkdir(parents=True, exist_ok=True)
        (self._cache / f"{key}-{run.seed}.json").write_text(json.dumps(asdict(run)))

    def _train(self, entrant: Entrant, flags: list[str], seeds: list[int]) -> Iterator[Run]:
        with tempfile.TemporaryDirectory() as folder:
            policy = entrant.policy
            if entrant.is_file:  # a copy, since a run would take up an edit of the file
                policy = str(Path(folder, Path(policy).name))
                Path(policy).write_bytes(entrant.source)
            command = [*self._command, f"--policy={policy}", *flags]
            command += [f"--seed={seeds[0]}", f"--seeds={len(seeds)}"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                try:
                    yield from map(_parse_run, process.stdout or ())
                except BaseException:
                    process.kill()
                    raise
        if process.returncode != 0:
            raise ComparisonError(f"{entrant.label}: the trainer failed")


def _parse_run(line: str) -> Run:
    try:
        return Run.from_json(line)
    except ValueError as error:
        raise ComparisonError(f"the trainer printed {line.strip()!r}, but {error}") from None
