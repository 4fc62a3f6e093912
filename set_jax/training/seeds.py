"""One experiment from several consecutive seeds, each a run of its own within one folder."""

from pathlib import Path

import msgspec

from set_jax import model_folder
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.progress import console
from set_jax.training import run


def train(experiment: Experiment, folder: Path, count: int) -> dict[int, Path]:
    """Each seed's model. Runs that are finished are kept, so that `count` may grow."""
    if set(folder.glob("[!.]*")) - set(model_folder.by_seed(folder).values()):
        raise InputError("holds something other than runs of --seeds; use a new folder", folder)
    models = {}
    stride = experiment.members  # An ensemble's members take consecutive seeds themselves.
    for seed in range(experiment.random_seed, experiment.random_seed + count * stride, stride):
        console.print(f"Seed {seed}")
        own = msgspec.structs.replace(experiment, random_seed=seed)
        models[seed] = run.train(own, folder / f"{model_folder.SEED_PREFIX}{seed}")
    return models
