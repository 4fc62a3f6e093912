"""train.py's folder, first weights, steps and stream, as `set-jax train` would have them."""

import json
import logging
import math
import re
import tempfile
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import platformdirs
import seqio
import tensorflow as tf
from etils import epath
from t5x import checkpoints, gin_utils, utils

from set_jax import t5x_run
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.t5 import t5x_checkpoint, vocabulary
from set_jax.t5.pretrained import Pretrained
from set_jax.training import identity, step

from .. import mixtures, procedures
from . import data, job


class _Run:
    """Steps count from 0, whatever the step of the first weights, so a restart adds none."""

    def __init__(self) -> None:
        self.folder: Any = epath.Path(job.absolute(job.macros()["MODEL_DIR"], "MODEL_DIR"))
        limits = job.macros()["TASK_FEATURE_LENGTHS"]
        self.experiment = experiment = job.experiment()
        self.mixture = data.mixture(mixtures.find(experiment).name, "train", limits)
        self.total = experiment.train_steps or experiment.epochs * self.mixture.steps_per_epoch
        # T5X would resume from another experiment's checkpoints, and ignore the first weights.
        self.identity = identity.identity_of(experiment, self.mixture.digest)
        if jax.process_index() == 0:
            identity.check_folder(self.folder, self.identity)
        self.done = checkpoints.latest_step(str(self.folder))
        if (self.done or 0) > self.total:
            cause = f"has already had {self.done} steps, more than {self.total}"
            raise InputError(cause, str(self.folder))
        self.scratch: tempfile.TemporaryDirectory | None = None

    @cached_property
    def periods(self) -> tuple[int, int]:
        """Of checkpoints and of evaluation. T5X needs the one to divide the other."""
        evaluation = self.experiment.eval_period or self.mixture.steps_per_epoch
        saves = math.ceil(evaluation / (self.experiment.checkpoint_period or evaluation))
        return (period := math.ceil(evaluation / saves)), period * saves


_run = cache(_Run)


def model_dir() -> str:
    """Claims the folder, and leaves in it what `set-jax track` will need."""
    run = _run()
    if jax.process_index() == 0:
        notes = t5x_run.counted_notes(run.experiment.dataset)
        pieces = Pretrained(run.experiment.pretrained).vocabulary().path
        run.folder.mkdir(parents=True, exist_ok=True)
        (run.folder / identity.IDENTITY).write_text(json.dumps(run.identity, indent=2))
        (run.folder / t5x_run.SETTINGS).write_text(_with_whole_paths(run.experiment).gin())
        (run.folder / t5x_run.NOTES).write_bytes(msgspec.json.encode(notes))
        (run.folder / vocabulary.FILE_NAME).write_bytes(pieces.read_bytes())
    return str(run.folder)


def first_weights() -> str | tuple[()]:
    """Converts PRETRAINED, which checks every shape. With no path, T5X resumes or draws weights."""
    run = _run()
    experiment = run.experiment
    logging.getLogger("absl").addFilter(_is_not_about_fresh_state)
    if experiment.initial_checkpoint_path:
        return job.checkpoint(experiment.initial_checkpoint_path)
    if run.done is not None or experiment.random_architecture:
        return ()
    source = Pretrained(experiment.pretrained)
    weights = source.params(), source.architecture()
    parent = platformdirs.user_cache_path("set-jax", ensure_exists=True)
    run.scratch = tempfile.TemporaryDirectory(prefix="t5x-", dir=parent)
    return str(t5x_checkpoint.write(*weights, run.scratch.name))


def _is_not_about_fresh_state(record: logging.LogRecord) -> bool:
    """The optimizer starts afresh on purpose, yet T5X warns of each of its arrays."""
    return not re.match(r"Not restoring (param=|key from ckpt: )state/", record.getMessage())


def summarize() -> Callable[..., None]:
    """T5X calls this once it has restored the weights, so their converted copy can go."""
    run = _run()

    def write_config(*arguments: Any) -> None:
        if run.scratch:
            run.scratch.cleanup()
        gin_utils.summarize_gin_config(*arguments)

    return write_config


def total_steps() -> int:
    return _run().total


def checkpoint_period() -> int:
    return _run().periods[0]


def eval_period() -> int:
    return _run().periods[1]


def learning_rate() -> Callable[[jax.Array], jax.Array]:
    run = _run()
    if run.experiment.schedule == "plateau":
        raise InputError("SCHEDULE = 'plateau' needs dev scores, which only set-jax train takes")
    rates = [step.learning_rate(run.experiment, each, run.total) for each in range(run.total)]
    # T5X restores even the step as a float.
    return lambda update: jnp.asarray(np.array(rates, np.float32))[update.astype(int)]


def stream() -> Callable[..., tf.data.Dataset]:
    """The batches of `set-jax train` on this mixture, from where the last checkpoint left off."""
    run = _run()

    def batches(
        config: utils.DatasetConfig,
        shard: int,
        shards: int,
        converter: Callable[..., seqio.FeatureConverter],
    ) -> tf.data.Dataset:
        if config.batch_size % shards:
            raise InputError(f"BATCH_SIZE must be a multiple of the {shards} hosts that read data")
        examples = run.mixture.dataset((run.done or 0) * config.batch_size).shard(shards, shard)
        rows = converter(pack=False)(examples, config.task_feature_lengths)
        return rows.batch(config.batch_size // shards, drop_remainder=True).prefetch(2)

    return batches


def _with_whole_paths(experiment: Experiment) -> Experiment:
    """So that eval.py and infer.py find the data from any folder."""
    dataset, modules = experiment.dataset, experiment.task_modules()
    return msgspec.structs.replace(
        experiment,
        dataset=dataset if dataset in procedures.BUILT_IN else str(Path(dataset).absolute()),
        mixture_or_task_module=tuple(
            str(Path(module).absolute()) if module.endswith(".py") else module for module in modules
        ),
    )
