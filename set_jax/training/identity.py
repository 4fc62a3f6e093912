"""What makes a folder one experiment's, so that no other resumes in it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import filelock

from set_jax import hosts
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.model_folder import by_seed
from set_jax.output.atomic import open_atomically

FORMAT_VERSION = 1
IDENTITY = "run.json"
# A run may resume with other values of these. Its data is known by content, not by name.
MAY_CHANGE = {
    *("EPOCHS", "TRAIN_STEPS", "DATASET", "MIXTURE_OR_TASK_MODULE"),
    *("FSDP_SHARDS", "TENSOR_SHARDS", "MICROBATCHES", "REMAT", "INT8"),
    *("EVAL_PERIOD", "CHECKPOINT_PERIOD", "LOG_PERIOD"),
}


def identity_of(experiment: Experiment, data_digest: str) -> dict[str, Any]:
    settings = {name: v for name, v in experiment.macros().items() if name not in MAY_CHANGE}
    return {"format_version": FORMAT_VERSION, "data": data_digest, "settings": settings}


@contextmanager
def claim(run: Path, identity: dict[str, Any]) -> Iterator[None]:
    """The leading host holds the folder for all."""
    with _held(run, identity) if hosts.leads() else nullcontext():
        hosts.check_shared(run)
        yield


@contextmanager
def _held(run: Path, identity: dict[str, Any]) -> Iterator[None]:
    lock = filelock.FileLock(run / ".lock")
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError("another process is training in this folder", run) from error
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", run) from error
    try:
        check_folder(run, identity)
        with open_atomically(run / IDENTITY) as file:
            json.dump(identity, file, indent=2)
        yield
    finally:
        lock.release()


def check_folder(run: Path, identity: dict[str, Any]) -> None:
    path = run / IDENTITY
    if not path.exists():
        if seeds := by_seed(run):
            raise InputError(f"holds runs of several seeds; add --seeds {len(seeds)}", run)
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
