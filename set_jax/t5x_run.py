"""Reads a T5X `MODEL_DIR`: how its model was asked, how to decode it, and the model itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from set_jax import checksums
from set_jax import experiment as experiments
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.methods.registry import build_method
from set_jax.methods.set import decoding, written
from set_jax.methods.set.method import SHARED
from set_jax.model import Model
from set_jax.procedure import SCHEMES, check_scheme_name
from set_jax.t5 import own_checkpoint
from set_jax.t5.pretrained import Pretrained

CONFIG = "config.gin"  # T5X writes this.
# Our gin files add these, since eval.py and infer.py replace the config.gin where they write.
SETTINGS, NOTES = "set_jax.gin", "set_jax.json"
EXPORTED = "set-jax"  # `convert` leaves a model's settings here, beside its networks' folders.
_KEPT = (
    *experiments.QUESTIONS,
    *("INITIAL_CHECKPOINT_PATH", "RANDOM_ARCHITECTURE", "MIXTURE_OR_TASK_MODULE", "TRUNCATE"),
    *("DECODING", "DTYPE", "BATCH_SIZE"),
)


class Notes(msgspec.Struct):
    label_scheme: str
    calibration: dict[str, Any]


def settings(run: Path) -> dict[str, Any]:
    """Those of the run's settings that matter to predicting."""
    path = run / SETTINGS if (run / SETTINGS).exists() else _described_in(run) / CONFIG
    if not path.exists():
        cause = f"has no {CONFIG} to say how its model is asked; copy in that of the run"
        raise InputError(f"{cause}, or write one with its DATASET and PROMPTS", str(run))
    try:
        macros = experiments.t5x_macros(path.read_text("utf-8"), str(path))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read as gin: {error}", str(path)) from error
    resolved = experiments.load([], {n: v for n, v in macros.items() if n in _KEPT}).macros()
    if path.parent != run and run.name in written.KINDS:  # One network of an exported pair.
        resolved["MIXTURE_OR_TASK_NAME"] = f"{task_prefix(resolved['DATASET'])}_{run.name}"
    return {name: resolved[name] for name in _KEPT}


def experiment(run: Path, **overrides: Any) -> experiments.Experiment:
    return experiments.load([], settings(run) | overrides)


def model(checkpoint: Path, overrides: Mapping[str, Any]) -> Model:
    """Its weights are on the host, as they were stored."""
    run, source = checkpoint.parent, Pretrained(str(checkpoint))
    chosen, noted = experiment(run, **overrides), notes(run)
    scheme = SCHEMES[noted.label_scheme]
    method = build_method(chosen, source.architecture(), source.vocabulary(), scheme)
    return Model(method, {SHARED: source.params()}, noted.calibration)


def task_prefix(dataset: str) -> str:
    """What the SeqIO tasks of an experiment's DATASET are named for."""
    return dataset if dataset in datasets.BUILT_IN else "dataset"


def counted_notes(dataset: str) -> Notes:
    train = datasets.load(dataset, "train")
    return Notes(train[0].scheme.name, decoding.counted(train, train[0].scheme))


def notes(run: Path) -> Notes:
    """A run on our tasks with other gin files has none, and they are counted anew."""
    folder = _described_in(run)
    path = folder / (NOTES if folder == run else own_checkpoint.TRAINED)
    if not path.exists():
        return counted_notes(settings(run)["DATASET"])
    stored = checksums.read_json(path, Notes)
    check_scheme_name(stored.label_scheme, path)
    return stored


def _described_in(run: Path) -> Path:
    beside = run.parent / EXPORTED
    return beside if not (run / CONFIG).exists() and (beside / CONFIG).exists() else run
