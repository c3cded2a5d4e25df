"""The runs whose files are in tests/data/v1-python. Run as a program, it writes such a folder.

Each run's `write` saves it partway, and returns what the unbroken run went on to do. Its `resume`
returns the same from the file. Only documented names are used, so that any release can do either.
"""

import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import billhook
import numpy as np
import torch

SAMPLES = 48
BATCH = 8

# Every kind of value in its state has a say in the plan.
REMEMBERING = """local policy = { params = { keep = { default = 0.5 } } }
function policy.plan(ctx, p)
  local state = ctx.state
  state.notes = state.notes or { plans = 0, name = "draw", [0] = true }
  state.notes.plans = state.notes.plans + 1
  state.total = (state.total or 0.1) + ctx.score:fill(1)
  local easy = state.easy or ctx:mask(false)
  state.easy = ctx.score:lt(ctx.score:mean()):either(ctx.columns.label:eq(ctx.epoch % 3))
  ctx:log("plans", state.notes.plans)
  local order = ctx:random(state.notes.name) + ctx.visits + ctx.rest + ctx.age:fill(0)
  return ctx:all():thin(easy, state.notes[0] and p.keep):order(order)
    :weigh(state.total + state.notes.plans + ctx.signals.correct:fill(2) + ctx.position:fill(0))
end
return policy
"""


def listed(values):
    return [None if np.isnan(value) else value for value in np.ravel(values).tolist()]


# ---- Pruners ------------------------------------------------------------------------------------


class PrunerRun:
    """Is saved after `batches` batches of its third epoch, or after all of them."""

    def __init__(self, policy, batches=None, **settings):
        self.policy, self.batches, self.settings = policy, batches, settings

    def open(self, kind=billhook.Pruner, samples=SAMPLES, **more):
        pruner = kind(samples, self.policy, epochs=6, signals=["correct"], **self.settings, **more)
        pruner.attach("label", np.arange(SAMPLES) % 3)
        return pruner

    def save(self, pruner, path):
        pruner.save(path)

    def load(self, pruner, path):
        pruner.load(path)

    def after_epoch(self, pruner):
        pass

    def split(self, pruner, plan):
        starts = range(0, len(plan), BATCH)
        return [(plan.ids[at : at + BATCH], plan.weights[at : at + BATCH]) for at in starts]

    def train(self, pruner, batches):
        for ids, _ in batches:
            losses = ((ids * 11 + pruner.epoch * 5) % 29 / 8).astype(np.float32)
            pruner.observe(ids, losses, signals={"correct": losses < 1})

    def place(self, pruner):
        stats = pruner.stats
        return {
            "place": [stats.epoch, stats.cursor, stats.spent, stats.budget, pruner.progress],
            "scores": listed(pruner.scores()),
        }

    def finish(self, pruner, rest):
        trained = list(rest)
        self.train(pruner, rest)
        while plan := pruner.plan():
            batches = self.split(pruner, plan)
            self.train(pruner, batches)
            trained += batches
        return {
            "ids": [listed(ids) for ids, _ in trained],
            "weights": [listed(weights) for _, weights in trained],
            "last_scores": listed(pruner.scores()),
            "saved": pruner.stats.saved,
        }

    def begin(self, pruner):
        """Returns the batches that are left of the epoch."""
        for _ in range(2):
            self.train(pruner, self.split(pruner, pruner.plan()))
            self.after_epoch(pruner)
        batches = self.split(pruner, pruner.plan())
        done = self.batches or len(batches)
        self.train(pruner, batches[:done])
        return batches[done:]

    def write(self, path):
        pruner = self.open()
        rest = self.begin(pruner)
        self.save(pruner, path)
        return self.place(pruner) | self.finish(pruner, rest)

    def resume(self, path):
        pruner = self.open()
        self.load(pruner, path)
        return self.place(pruner) | self.finish(pruner, [])


class ReloadedRun(PrunerRun):
    """Runs another script than it was opened with, and has new parameters waiting."""

    def after_epoch(self, pruner):
        pruner.log("accuracy", pruner.epoch / 10)
        if pruner.epoch == 1:
            pruner.reload("remembering", policy_source=REMEMBERING, params={"keep": 0.75})

    def save(self, pruner, path):
        pruner.reload(params={"keep": 0.25})
        pruner.save(path)


class PackedRun(PrunerRun):
    def split(self, pruner, plan):
        packer = billhook.Packer(3 + np.arange(SAMPLES) * 7 % 40, max_tokens=128, seed=2)
        return list(pruner.pack(packer).of_rank(0))


class TorchRun(PrunerRun):
    def open(self):
        return super().open(billhook.torch.Pruner, range(SAMPLES))

    def save(self, pruner, path):
        torch.save(pruner.state_dict(), path)

    def load(self, pruner, path):
        pruner.load_state_dict(torch.load(path, weights_only=True))


# ---- Mixers -------------------------------------------------------------------------------------

BY_LOSS = """return { weights = function(ctx)
  ctx.state.total = (ctx.state.total or ctx.weight) + ctx.loss:fill(0)
  return ctx.state.total
end }
"""


class MixerRun:
    """Is saved in the middle of an interval, when one source has been dropped."""

    def open(self, **more):
        loaders = {"code": range(2), "news": range(10, 15), "web": range(20, 29)}
        settings = {"steps": 30, "seed": 4, "interval": 4, "on_end": {"code": "drop"}}
        script = {"policy": "by_loss", "policy_source": BY_LOSS}
        weights = {"code": 8, "news": 2, "web": 1}
        return billhook.Mixer(loaders, weights, **script, **settings, **more)

    def save(self, mixer, path):
        mixer.save(path)

    def load(self, mixer, path):
        mixer.load(path)

    def train(self, mixer, source, batch):
        mixer.observe(source, [batch / 4])
        return batch

    def steps(self, mixer, until=None):
        taken = []
        for batch, source in mixer:
            taken.append([source, self.train(mixer, source, batch)])
            if mixer.step == until:
                break
        return taken

    def sources(self, mixer):
        return {name: [s.chance, s.taken, s.active] for name, s in mixer.sources.items()}

    def finish(self, mixer):
        place = {"step": mixer.step, "sources": self.sources(mixer)}
        return place | {"steps": self.steps(mixer), "last_sources": self.sources(mixer)}

    def write(self, path):
        mixer = self.open()
        self.steps(mixer, until=14)
        self.save(mixer, path)
        return self.finish(mixer)

    def resume(self, path):
        mixer = self.open()
        self.load(mixer, path)
        return self.finish(mixer)


class TorchMixerRun(MixerRun):
    """Its state holds that of a source's pruner."""

    def open(self):
        self.pruner = billhook.torch.Pruner(range(24), "infobatch", epochs=6, seed=5)
        web = torch.utils.data.DataLoader(self.pruner.dataset, 4, sampler=self.pruner.sampler)
        loaders = {"news": range(10, 15), "web": web}
        return billhook.torch.Mixer(loaders, {"news": 1, "web": 2}, steps=30, seed=6)

    def save(self, mixer, path):
        torch.save(mixer.state_dict(), path)

    def load(self, mixer, path):
        mixer.load_state_dict(torch.load(path, weights_only=True))

    def train(self, mixer, source, batch):
        if source != "web":
            return batch
        ids, values = batch
        self.pruner.update(ids, values % 7 / 2)
        return ids.tolist()


# ---- Weight pruners -----------------------------------------------------------------------------


def first_weights(rows, columns):
    values = (np.arange(rows * columns) * 37 % 101 - 50.25) / 32
    return values.astype(np.float32).reshape(rows, columns)


def bits(mask):
    return {name: ["".join(map(str, row)) for row in mask[name].astype(int)] for name in mask}


class WeightRun:
    """Is saved after two of four prunes, with weights that have left their snapshot."""

    def open(self, arrays, **more):
        return billhook.WeightPruner(arrays, final=0.2, rounds=4, **more)

    def begin(self, **more):
        arrays = {"first": first_weights(6, 11), "second": first_weights(3, 5)}
        sparse = self.open(arrays, **more)
        for metric in 0.5, 0.625:
            sparse.record(metric)
            sparse.prune()
        arrays["second"] *= 4
        return sparse, arrays

    def finish(self, sparse, arrays):
        rounds = [[r.remaining, r.cutoff, r.metric] for r in sparse.results().rounds]
        found = {"round": sparse.round, "rounds": listed(np.array(rounds, float))}
        sparse.rewind()
        found["snapshot"] = {name: listed(values) for name, values in arrays.items()}
        found["mask"] = bits(sparse.mask)
        sparse.prune()
        return found | {"next_mask": bits(sparse.mask)}

    def write(self, path):
        sparse, arrays = self.begin()
        sparse.state_dict()["checkpoint"].tofile(path)
        return self.finish(sparse, arrays)

    def resume(self, path):
        arrays = {"first": np.ones((6, 11), np.float32), "second": np.ones((3, 5), np.float32)}
        sparse = self.open(arrays)
        sparse.load_state_dict({"checkpoint": np.fromfile(path, np.uint8)})
        return self.finish(sparse, arrays)


class MaskFile:
    def write(self, path):
        sparse, _ = WeightRun().begin()
        sparse.mask.save(path)
        return bits(sparse.mask)

    def resume(self, path):
        return bits(billhook.WeightMask.load(path))


class TorchWeightRun(WeightRun):
    """Prunes by attached scores, which its state holds too."""

    def open(self, model):
        return billhook.torch.WeightPruner(model, final=0.2, rounds=4, params={"by": "saliency"})

    def write(self, path):
        model = torch.nn.Linear(7, 4, bias=False)
        model.load_state_dict({"weight": torch.from_numpy(first_weights(4, 7))})
        sparse = self.open(model)
        sparse.attach("saliency", {"weight": torch.arange(28.0).reshape(4, 7) * 5 % 29})
        sparse.record(0.25)
        sparse.prune()
        sparse.attach("saliency", {"weight": torch.arange(28.0).reshape(4, 7) * 12 % 29})
        torch.save(sparse.state_dict(), path)
        return self.finish(sparse, {"weight": model.weight.detach()})

    def resume(self, path):
        model = torch.nn.Linear(7, 4, bias=False)
        sparse = self.open(model)
        sparse.load_state_dict(torch.load(path, weights_only=True))
        return self.finish(sparse, {"weight": model.weight.detach()})


class FolderRun:
    """Is saved after round 1 of 3. Its training draws from the generators, which are saved too."""

    def rounds(self, folder, first=None, copy=None):
        model = torch.nn.Linear(7, 4, bias=False)
        if first is not None:
            model.load_state_dict({"weight": torch.from_numpy(first)})
        sparse = billhook.torch.WeightPruner(model, final=0.2, rounds=3, folder=folder, quiet=True)
        found = {}
        for round in sparse.rounds():
            if round == 2 and copy:
                shutil.copy(Path(folder, "run.pt"), copy)
            model.weight.data *= torch.randint(1, 9, (4, 7)) / 4
            sparse.record(int(np.random.randint(64)) / 64)  # noqa: NPY002
            found[f"round {round}"] = listed(model.weight.detach())
        return found | {"metrics": [each.metric for each in sparse.results().rounds]}

    def write(self, path):
        with tempfile.TemporaryDirectory() as folder:
            found = self.rounds(folder, first_weights(4, 7), copy=path)
        del found["round 0"], found["round 1"]
        return found

    def resume(self, path):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(path, Path(folder, "run.pt"))
            return self.rounds(folder)


# ---- Meters -------------------------------------------------------------------------------------


class PickledMeters:
    """A pickle names the modules of its classes, so those must stay importable."""

    def finish(self, logger):
        logger.update(loss=0.125)
        return [str(logger), list(logger.loss.deque), logger.loss.count, logger.loss.total]

    def write(self, path):
        logger = billhook.MetricLogger(delimiter=" | ")
        logger.add_meter("loss", billhook.SmoothedValue(3, "{median} of {max}"))
        for step in range(5):
            logger.update(loss=step / 4, step=step)
        path.write_bytes(pickle.dumps(logger))
        return self.finish(logger)

    def resume(self, path):
        return self.finish(pickle.loads(path.read_bytes()))


# ---- All of them --------------------------------------------------------------------------------

RUNS = {
    "between-epochs.ckpt": PrunerRun("seta", seed=2**64 - 1, normalize_weights=True),
    "mid-epoch.ckpt": PrunerRun("infobatch", 2, save=0.25, step_size=BATCH, score_decay=0.5),
    "reloaded.ckpt": ReloadedRun("infobatch", 1, seed=1, fingerprint="toy data"),
    "packed.ckpt": PackedRun("infobatch", 3, seed=2),
    "pruner-state.pt": TorchRun("repb", 1, seed=3, params={"batch": 32}),
    "mixer.ckpt": MixerRun(),
    "mixer-state.pt": TorchMixerRun(),
    "weights.ckpt": WeightRun(),
    "weights.mask": MaskFile(),
    "weights-state.pt": TorchWeightRun(),
    "run.pt": FolderRun(),
    "meters.pickle": PickledMeters(),
}


def log_three_jobs(path):
    """A pruner, a mixer and a weight pruner, which share a log."""
    run = RUNS["reloaded.ckpt"]
    with run.open(event_log=path) as pruner:
        run.finish(pruner, run.begin(pruner))
    with MixerRun().open(event_log=path) as mixer:
        MixerRun().steps(mixer, until=9)
    WeightRun().begin(event_log=path)[0].close()


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()  # fails if it exists: stored files are never written again
    lines = [f'"{name}": {json.dumps(run.write(target / name))}' for name, run in RUNS.items()]
    (target / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    log_three_jobs(target / "events.jsonl")
