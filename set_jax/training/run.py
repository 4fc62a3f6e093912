"""A training run: checks everything, claims its folder, trains each part and saves the model."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from set_jax import hosts, model_folder
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.mesh import fetch
from set_jax.methods.base import Calibration
from set_jax.methods.registry import build_method
from set_jax.model import Model
from set_jax.output.atomic import open_atomically
from set_jax.procedure import Grid, Scheme
from set_jax.progress import console
from set_jax.t5.pretrained import Pretrained
from set_jax.training import adaptation, mixtures
from set_jax.training.distillation import teacher_labelled
from set_jax.training.identity import check_folder, claim, identity_of
from set_jax.training.loop import check_part, train_part


def train(experiment: Experiment, run: Path) -> Path:
    """Trains in the folder `run`, resuming if it holds the same experiment. Returns the model's."""
    hosts.check_same(experiment.macros())
    with hosts.leader_first():
        train_grids, dev_grids = (datasets.load(experiment.dataset, s) for s in ("train", "dev"))
    scheme = train_grids[0].scheme
    _check_scheme(dev_grids[0].scheme, scheme, dev_grids[0].procedure.source)
    if address := experiment.initial_checkpoint_path:
        raise InputError("only T5X reads an address; copy the checkpoint to a folder", address)
    mixture = mixtures.open_split(experiment, "train") if experiment.mixture_or_task_name else None
    data = _digest([*train_grids, *dev_grids]) + (mixture.digest if mixture else "")
    identity = identity_of(experiment, data)
    hosts.check_same({"its data": data})
    if hosts.leads():
        check_folder(run, identity)
    with hosts.leader_first():
        pretrained = Pretrained(experiment.pretrained)
        architecture = experiment.random_architecture or pretrained.architecture()
        if not experiment.random_architecture:  # Reading one tensor downloads them all.
            pretrained.checkpoint.tensor(("encoder", "norm"), 0, (architecture.width,))
        method = build_method(experiment, architecture, pretrained.vocabulary(), scheme)
    if experiment.teacher:
        _check_scheme(model_folder.scheme(experiment.teacher), scheme, experiment.teacher)
    train_grids += teacher_labelled(experiment, train_grids)
    parts = (
        [mixtures.part(method, mixture, dev_grids)]
        if mixture
        else method.parts(train_grids, dev_grids)
    )
    for part in parts:
        if not (part.batches or part.versions[0]):
            raise InputError(
                f"there is nothing to train the {part.name} model on", experiment.dataset
            )
    kept: Calibration = {}
    if experiment.start_from:
        parts, kept = adaptation.start(experiment.start_from, method, parts, len(train_grids))
    with claim(run, identity):
        for part in parts:
            check_part(experiment, method.mesh, part, run)
        if hosts.leads():
            with open_atomically(run / model_folder.GIN) as file:
                file.write(experiment.gin())
        weights = {p.name: train_part(experiment, method.mesh, p, run) | p.frozen for p in parts}
        console.print("Fitting the decoding, the confidences and the entity finder")
        folder = run / model_folder.IN_RUN
        _save(Model.fit(method, weights, train_grids, dev_grids, kept), folder)
    return folder


def _save(model: Model, folder: Path) -> None:
    def readable(array: jax.Array) -> Any:
        """One array at a time, since a device could not hold them all."""
        if array.is_fully_addressable or array.is_fully_replicated:
            return array
        whole = fetch(array)
        return whole if hosts.leads() else None

    weights = jax.tree.map(readable, model.weights)
    with hosts.leader_first():
        if hosts.leads():
            model_folder.save(model._replace(weights=weights), folder)


def _check_scheme(found: Scheme, trained: Scheme, source: str | None) -> None:
    if found != trained:
        cause = (
            f"is under the {found.name!r} scheme, but the training set is under {trained.name!r}"
        )
        raise InputError(cause, source)


def _digest(grids: Sequence[Grid]) -> str:
    content = [
        (g.procedure.steps, [(t.name, t.states, t.locations) for t in g.tracks]) for g in grids
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
