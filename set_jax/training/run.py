"""A training run: checks everything, claims its folder, trains each part and saves the model."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from set_jax import model_folder
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.methods.registry import build_method
from set_jax.output.atomic import open_atomically
from set_jax.procedure import Grid, Scheme
from set_jax.progress import console
from set_jax.t5.pretrained import Pretrained
from set_jax.training.distillation import teacher_labelled
from set_jax.training.loop import check_part, train_part

FORMAT_VERSION = 1
IDENTITY = "run.json"
# A run may resume with other values of these. Its data is known by content, not by name.
MAY_CHANGE = {
    *("EPOCHS", "TRAIN_STEPS", "DATASET"),
    *("FSDP_SHARDS", "TENSOR_SHARDS", "MICROBATCHES", "REMAT"),
    *("EVAL_PERIOD", "CHECKPOINT_PERIOD", "LOG_PERIOD"),
}


def train(experiment: Experiment, run: Path) -> Path:
    """Trains in the folder `run`, resuming if it holds the same experiment. Returns the model's."""
    train_grids, dev_grids = (datasets.load(experiment.dataset, s) for s in ("train", "dev"))
    scheme = train_grids[0].scheme
    _check_scheme(dev_grids[0].scheme, scheme, dev_grids[0].procedure.source)
    identity = {
        "format_version": FORMAT_VERSION,
        "data": _digest([*train_grids, *dev_grids]),
        "settings": {n: v for n, v in experiment.macros().items() if n not in MAY_CHANGE},
    }
    _check_folder(run, identity)
    pretrained = Pretrained(experiment.pretrained)
    architecture = experiment.random_architecture or pretrained.architecture()
    method = build_method(experiment, architecture, pretrained.vocabulary(), scheme)
    if experiment.teacher:
        _check_scheme(model_folder.scheme(experiment.teacher), scheme, experiment.teacher)
    train_grids += teacher_labelled(experiment, train_grids)
    parts = method.parts(train_grids, dev_grids)
    for part in parts:
        if not part.versions[0]:
            raise InputError(
                f"there is nothing to train the {part.name} model on", experiment.dataset
            )
    with _claim(run, identity):
        for part in parts:
            check_part(experiment, method.mesh, part, run)
        with open_atomically(run / model_folder.GIN) as file:
            file.write(experiment.gin())
        weights = {p.name: train_part(experiment, method.mesh, p, run) | p.frozen for p in parts}
        console.print("Choosing the decoding on dev")
        calibration = method.calibrate(weights, train_grids, dev_grids)
        folder = run / model_folder.IN_RUN
        model_folder.save(model_folder.Model(method, weights, calibration), folder)
    return folder


def _check_scheme(found: Scheme, trained: Scheme, source: str | None) -> None:
    if found != trained:
        cause = (
            f"is under the {found.name!r} scheme, but the training set is under {trained.name!r}"
        )
        raise InputError(cause, source)


@contextmanager
def _claim(run: Path, identity: dict[str, Any]) -> Iterator[None]:
    lock = filelock.FileLock(run / ".lock")
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError("another process is training in this folder", run) from error
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", run) from error
    try:
        _check_folder(run, identity)
        with open_atomically(run / IDENTITY) as file:
            json.dump(identity, file, indent=2)
        yield
    finally:
        lock.release()


def _check_folder(run: Path, identity: dict[str, Any]) -> None:
    path = run / IDENTITY
    if not path.exists():
        if run.is_dir() and any(not entry.name.startswith(".") for entry in run.iterdir()):
            raise InputError("holds files but no training run; use a new or empty folder", run)
        return
    try:
        stored = json.loads(path.read_bytes())
        version, data, settings = (stored[key] for key in identity)
        version, settings = int(version), dict(settings)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"the run is damaged ({error!r})", path) from error
    if version > FORMAT_VERSION:
        raise InputError(f"format version {version} needs a newer set-jax", path)
    differences = [
        f"{name} was {value!r}, not {identity['settings'].get(name)!r}"
        for name, value in settings.items()
        if value != identity["settings"].get(name)
    ] + ["the data differs"] * (data != identity["data"])
    if differences:
        cause = f"holds a different experiment ({'; '.join(differences)}); use another folder"
        raise InputError(cause, run)


def _digest(grids: Sequence[Grid]) -> str:
    content = [
        (g.procedure.steps, [(t.name, t.states, t.locations) for t in g.tracks]) for g in grids
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
