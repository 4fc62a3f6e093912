"""A trained model on disk: self-describing, with no pickle and no absolute path."""

import hashlib
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import msgspec
from flax.traverse_util import unflatten_dict
from msgspec.structs import replace
from safetensors import SafetensorError
from safetensors.numpy import load_file

from set_jax import checksums, pairing, t5x_run
from set_jax import experiment as experiments
from set_jax.errors import InputError
from set_jax.mesh import place_parameters
from set_jax.methods.base import Calibration, Method
from set_jax.methods.registry import build_method
from set_jax.methods.set.method import PARTS, SHARED
from set_jax.model import Model
from set_jax.procedure import SCHEMES, Scheme, check_scheme_name
from set_jax.t5 import adapters, base_cache, int8, t5x_arrays
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params
from set_jax.t5.own_checkpoint import FORMAT_VERSION, TRAINED, weights_name, write_part
from set_jax.t5.pretrained import Pretrained

IN_RUN = "model"  # Its name within a training run's folder.
SEED_PREFIX = "seed-"  # Of each run within the folder of `train --seeds`.
SHIPPED = Path(__file__).parent / "models"
SHIPPED_NAMES = ("default", "fast")
MANIFEST, GIN = TRAINED, "config.gin"
# The settings that may differ from training. The mesh never carries over.
PREDICTION_SETTINGS = ("DECODING", "DTYPE", "INT8", "INPUT_LENGTH", "FSDP_SHARDS", "TENSOR_SHARDS")


class _Version(msgspec.Struct):
    format_version: int


class _Manifest(_Version):
    method: str
    label_scheme: str
    states: tuple[str, ...]
    architecture: Architecture
    parts: list[str]
    calibration: Calibration
    base: str | None = None  # The hub model that the stored weights adapt, if they are not whole.


def save(model: Model, folder: Path) -> None:
    """The folder appears whole or not at all."""
    if any(int8.COLLECTION in params for params in model.weights.values()):
        raise ValueError("int8 kernels cannot be saved; load the model with INT8=False")
    method, experiment = model.method, model.method.experiment
    draft, replaced = (folder.with_name(f".{folder.name}.{end}") for end in ("draft", "replaced"))
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    adapts = method.adapts_base and not experiment.random_architecture
    base = Pretrained(experiment.pretrained).pinned_name() if adapts else None
    for part, params in model.weights.items():
        own = {name: params[name] for name in params if not (base and name in adapters.BASE)}
        own = jax.device_get(own)
        if base:  # Nearly all of these only ever enter a product, which rounds them like this.
            own = jax.tree.map(lambda a: a.astype(experiment.dtype) if a.ndim > 1 else a, own)
        write_part(own, part, draft)
    if not base:
        method.vocabulary.save(draft)
    paths = {
        name: getattr(experiment, name)
        for name in ("dataset", "pretrained", "start_from", "teacher", "unlabelled", "word_vectors")
    }
    names: dict[str, Any] = {
        name: Path(path).name for name, path in paths.items() if path and Path(path).is_absolute()
    }
    names |= {"mixture_or_task_module": None} | ({"pretrained": base} if base else {})
    portable = replace(experiment, **names)
    (draft / GIN).write_text(portable.gin(), "utf-8")
    manifest = _Manifest(
        FORMAT_VERSION,
        experiment.method,
        method.scheme.name,
        method.scheme.states,
        method.t5.architecture,
        list(model.weights),
        model.calibration,
        base,
    )
    (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    checksums.write(draft)
    if folder.exists():
        shutil.rmtree(replaced, ignore_errors=True)
        folder.rename(replaced)
    draft.rename(folder)
    shutil.rmtree(replaced, ignore_errors=True)


def load(name: str | Path, overrides: Mapping[str, Any]) -> Model:
    """Opens a model folder, the run that holds one, or a shipped model: `default` or `fast`.

    A T5X `MODEL_DIR` or checkpoint will do too, as will a folder of two runs: `state`, `location`.
    """
    for setting in overrides.keys() - PREDICTION_SETTINGS:
        cause = f"a trained model takes only {', '.join(PREDICTION_SETTINGS)}"
        raise InputError(cause, f"--gin.{setting}")
    return pairing.joined([_load(folder, overrides) for folder in _find(name)], name)


def trained_by_t5x(name: str | Path) -> Model | None:
    """The model that T5X's runs there make up, if any, with its weights as stored."""
    checkpoints = [found for folder in _find(name) if (found := _t5x_checkpoint(folder))]
    if len(checkpoints) == 1:  # A plain T5 has no settings, and half a model converts as one.
        run = checkpoints[0].parent
        if not (run / t5x_run.SETTINGS).exists() or pairing.only_part(t5x_run.experiment(run)):
            return None
    elif len(checkpoints) != len(PARTS):
        return None
    return pairing.joined([t5x_run.model(checkpoint, {}) for checkpoint in checkpoints], name)


def _load(folder: Path, overrides: Mapping[str, Any]) -> Model:
    if checkpoint := _t5x_checkpoint(folder):
        model = t5x_run.model(checkpoint, overrides)
        return model._replace(weights={SHARED: _placed(model.method, model.weights[SHARED], {})})
    manifest = _read_manifest(folder)
    checksums.verify(folder)
    experiment = experiments.load(
        [folder / GIN], {"FSDP_SHARDS": 1, "TENSOR_SHARDS": 1, **overrides}
    )
    words = Pretrained(manifest.base or str(folder)).vocabulary()
    method = build_method(experiment, manifest.architecture, words, SCHEMES[manifest.label_scheme])
    read = partial(method.initial_params, adapters.BASE, experiment.dtype)
    base = base_cache.cached(manifest.base, experiment.dtype, read) if manifest.base else {}
    placed_base = place_parameters(method.mesh, method.rounded(base))
    weights = {}
    for part, file in zip(manifest.parts, map(weights_name, manifest.parts), strict=True):
        name = manifest.base and f"{manifest.base}+{checksums.read(folder)[file][:16]}"
        weights[part] = _placed(method, _read_params(folder / file), base, name) | placed_base
    return Model(method, weights, manifest.calibration)


def _placed(method: Method, own: Params, base: Params, cache_name: str | None = None) -> Params:
    """A network's own parameters on the devices, with int8 kernels where those will serve."""
    if not method.predicts_in_int8:
        return place_parameters(method.mesh, method.rounded(own))
    make = partial(int8.kernels, own | base, method.t5.architecture)
    kernels = base_cache.cached(cache_name, int8.CACHED_AS, make) if cache_name else make()
    # The entity finder reads an adapted encoder without its adapters, which the kernels include.
    rest = own if method.adapts_base else int8.not_replaced(own, kernels)
    return place_parameters(method.mesh, method.rounded(rest) | {int8.COLLECTION: kernels})


def scheme(name: str | Path) -> Scheme:
    """A model's label scheme, without loading its weights."""
    folder = _find(name)[0]
    checkpoint = _t5x_checkpoint(folder)
    return SCHEMES[
        (t5x_run.notes(checkpoint.parent) if checkpoint else _read_manifest(folder)).label_scheme
    ]


def located(name: str | Path) -> Path:
    return SHIPPED / name if name in SHIPPED_NAMES else Path(name)


def by_seed(name: str | Path) -> dict[int, Path]:
    """The runs that `train --seeds` left in a folder."""
    runs = {
        run.name.removeprefix(SEED_PREFIX): run for run in located(name).glob(f"{SEED_PREFIX}*")
    }
    return dict(sorted((int(seed), run) for seed, run in runs.items() if seed.isdecimal()))


def fingerprint(name: str | Path) -> str:
    """Tells models apart by their checksums, or a T5X run by its settings and its checkpoint."""
    marks: list[object] = []
    for folder in _find(name):
        if checkpoint := _t5x_checkpoint(folder):
            files = (path for path in checkpoint.rglob("*") if path.is_file())
            marks += [t5x_run.settings(checkpoint.parent), sorted(map(checksums.digest, files))]
        else:
            _read_manifest(folder)
            marks.append(checksums.read(folder))
    return hashlib.sha256(repr(marks).encode()).hexdigest()


def _find(name: str | Path) -> list[Path]:
    """One model, or the two of SET's that were trained apart."""
    folder = located(name)
    pair = [folder / part for part in PARTS]
    runs = pair if all(run.is_dir() for run in pair) else [folder]
    return [run / IN_RUN if (run / IN_RUN / MANIFEST).is_file() else run for run in runs]


def _t5x_checkpoint(folder: Path) -> Path | None:
    found = None if (folder / MANIFEST).is_file() else t5x_arrays.find(folder)
    return found and found.absolute()


def _read_manifest(folder: Path) -> _Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        for run in by_seed(folder).values():
            raise InputError(f"holds a run for each seed; name one, such as {run}", folder)
        for present, absent in (PARTS, PARTS[::-1]):
            if (folder / present).is_dir():
                raise InputError(f"has the run {present}, but needs {absent} beside it", folder)
        raise InputError(f"not a model folder or a finished run: it has no {MANIFEST}", folder)
    if (version := checksums.read_json(path, _Version).format_version) > FORMAT_VERSION:
        raise InputError(f"format version {version} needs a newer set-jax", path)
    manifest = checksums.read_json(path, _Manifest)
    check_scheme_name(manifest.label_scheme, path)
    return manifest


def _read_params(path: Path) -> Params:
    try:
        return unflatten_dict(load_file(path), sep="/")
    except (OSError, SafetensorError) as error:
        raise InputError(f"the weights are missing or damaged ({error})", path) from error
