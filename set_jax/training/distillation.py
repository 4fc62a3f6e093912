"""More training data, labelled by a trained model: an ensemble, SET, or an earlier student."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from set_jax import model_folder
from set_jax.data import documents
from set_jax.experiment import Experiment
from set_jax.procedure import Grid, Procedure


def teacher_labelled(experiment: Experiment, train: Sequence[Grid]) -> list[Grid]:
    """Labels `UNLABELLED`, or without it, excerpts of the training procedures."""
    if not experiment.teacher:
        return []
    if experiment.unlabelled:
        procedures = list(documents.read(Path(experiment.unlabelled)))
    else:
        procedures = list(excerpts(train, experiment.random_seed))
    return list(model_folder.load(experiment.teacher, {}).predict(procedures))


def excerpts(grids: Sequence[Grid], seed: int) -> Iterator[Procedure]:
    """Each procedure with about a third of its steps left out, which gold labels do not cover."""
    random = np.random.default_rng(seed)
    for procedure in (grid.procedure for grid in grids if grid.tracks):
        count = len(procedure.steps)
        kept = sorted(random.permutation(count)[: count - count // 3])
        steps = tuple(procedure.steps[index] for index in kept)
        yield replace(procedure, id=f"{procedure.id} (excerpt)", steps=steps)
