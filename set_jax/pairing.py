"""Makes one SET model of two that were trained apart, on states and on locations."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

from msgspec.structs import replace

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.methods.base import Method
from set_jax.methods.set.method import PARTS, network
from set_jax.model import Model


def joined(models: Sequence[Model], name: str | Path) -> Model:
    if len(models) > 1:
        return _paired(models[0], models[1], name)
    if part := only_part(models[0].method.experiment):
        cause = f"was trained on {part}s alone; give a folder with two runs, state and location"
        raise InputError(cause, name)
    return models[0]


def _paired(state: Model, location: Model, source: str | Path) -> Model:
    def manner(method: Method) -> tuple:
        settings = method.experiment
        return method.t5.architecture, method.scheme, settings.prompts, settings.num_states

    parts = [only_part(each.method.experiment) for each in (state, location)]
    if parts[0] == "location" or parts[1] == "state":
        raise InputError("its runs state and location were not trained on those", source)
    if manner(state.method) != manner(location.method):
        raise InputError("its two runs differ in their network, label scheme or prompts", source)
    weights = network(state.weights, "state"), network(location.weights, "location")
    method = copy(state.method)
    method.experiment = replace(method.experiment, mixture_or_task_name=None)
    return Model(method, dict(zip(PARTS, weights, strict=True)), state.calibration)


def only_part(experiment: Experiment) -> str | None:
    task = experiment.mixture_or_task_name or ""
    return next((part for part in PARTS if task.endswith(f"_{part}")), None)
