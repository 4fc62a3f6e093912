"""Starts training from a trained model's weights, to learn from corrections of its output."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from set_jax import model_folder
from set_jax.errors import InputError
from set_jax.methods.base import Calibration, Method, Part
from set_jax.t5.network import Params

# Heads with a row for each label or state, whose number may change. The first rows carry over.
_RESIZABLE = {("heads", "labels"), ("heads", "states")}
# With fewer procedures than this, what the model had fitted is worth more than a new fit.
FEW_PROCEDURES = 50


def start(
    name: str, method: Method, parts: Sequence[Part], procedures: int
) -> tuple[list[Part], Calibration]:
    """The parts with the named model's weights, and what to keep of its calibration."""
    model = model_folder.load(name, {"INT8": False})
    adapts = method.adapts_base
    for setting in ("METHOD", "ADAPTER_RANK", *["PRETRAINED"] * adapts):
        theirs, ours = (each.experiment.macros()[setting] for each in (model.method, method))
        if not f"{theirs}@".startswith(f"{ours}@"):  # Ours may leave out the base's revision.
            cause = f"was trained with {setting} = {theirs!r}, so it cannot start one with {ours!r}"
            raise InputError(cause, name)
    theirs, ours = (Path(each.experiment.word_vectors).name for each in (model.method, method))
    if theirs != ours:
        raise InputError(f"was trained with WORD_VECTORS = {theirs!r}, not {ours!r}", name)
    first = next(iter(model.weights.values()))
    started = [
        replace(part, initial=_overlaid(part.initial, model.weights.get(part.name, first), name))
        for part in parts
    ]
    # The finder reads the encoder without its adapters, so training them leaves it valid.
    kept = ("confidence", *["finder"] * adapts) if procedures < FEW_PROCEDURES else ()
    return started, {key: value for key, value in model.calibration.items() if key in kept}


def _overlaid(initial: Params, trained: Params, model: str) -> Params:
    merged, available = {}, flatten_dict(trained)
    for path, fresh in flatten_dict(initial).items():
        old, free_axes = available.get(path), int(path in _RESIZABLE)
        if old is None or old.shape[free_axes:] != fresh.shape[free_axes:]:
            raise InputError(f"has another size or network: its {'/'.join(path)} differs", model)
        merged[path] = np.concatenate(
            [np.asarray(old, fresh.dtype)[: len(fresh)], fresh[len(old) :]]
        )
    return unflatten_dict(merged)
