"""Trains one network, from its start or from its latest checkpoint."""

import math
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.mesh import batch_sharding, parameter_shardings, place_parameters, shards
from set_jax.methods.base import Part
from set_jax.progress import ProgressBar, console
from set_jax.t5.network import Params
from set_jax.training.batches import Batches
from set_jax.training.checkpoints import Checkpoints
from set_jax.training.logs import Logs
from set_jax.training.step import TrainState, initial_state, learning_rate, make_update


def train_part(experiment: Experiment, mesh: Mesh, part: Part, run: Path) -> Params:
    """Returns the trained parameters that were best on dev."""
    row_multiple = shards(mesh, "batch") * experiment.microbatches
    batches = Batches(part.versions, experiment.batch_size, part.seed, row_multiple)
    total = experiment.train_steps or experiment.epochs * batches.steps_per_epoch
    like = _placed_like(
        mesh, jax.eval_shape(lambda p: initial_state(experiment, mesh, p), part.initial)
    )
    with Checkpoints(run / "checkpoints" / part.name) as checkpoints:
        first = checkpoints.step
        if first > total:
            raise InputError(f"{part.name} has already had {first} steps, more than {total}", run)
        if first < total:
            if first:
                console.print(f"{part.name}: resuming after step {first}")
                state = checkpoints.latest_state(like)
            else:
                state = initial_state(experiment, mesh, place_parameters(mesh, part.initial))
            with Logs(run, part.name, first) as logs:
                _run_steps(
                    experiment, mesh, part, batches, state, range(first, total), checkpoints, logs
                )
        return checkpoints.best_params(like.params)


def _run_steps(
    experiment: Experiment,
    mesh: Mesh,
    part: Part,
    batches: Batches,
    state: TrainState,
    steps: range,
    checkpoints: Checkpoints,
    logs: Logs,
) -> None:
    update, key = make_update(experiment, mesh, part.loss), jax.random.key(part.seed)
    unlogged: list[dict[str, jax.Array]] = []
    note = ""
    with ProgressBar(part.name, steps.stop, steps.start) as bar:
        for step in steps:
            rate, done = learning_rate(experiment, step, steps.stop), step + 1
            with jax.set_mesh(mesh):
                batch = jax.device_put(batches[step], batch_sharding(mesh))
                state, metrics = update(state, part.frozen, batch, key, step, rate)
            # The host packs the next batch while an accelerator works. On a CPU, an update that is
            # queued gains nothing and holds a second scratch space.
            jax.block_until_ready(metrics if jax.default_backend() == "cpu" else unlogged[-1:])
            unlogged.append(metrics)
            scores = (
                done == steps.stop
                or done % (experiment.eval_period or batches.steps_per_epoch) == 0
            )
            saves = scores or done % (experiment.checkpoint_period or math.inf) == 0
            if saves or done % experiment.log_period == 0:
                means = _finite_means(unlogged, f"{part.name} by step {done}")
                logs.write(done, means | {"learning_rate": rate})
                unlogged, note = [], f"loss {means['loss']:.3f}"
            score = part.dev_score(state.params) if scores else None
            if score is not None:
                logs.write(done, {"dev_score": score})
                console.print(f"{part.name}: step {done}, {note}, dev score {score:.3f}")
            if saves:
                checkpoints.save(done, state, score)
            bar.update(done, note)


def _finite_means(history: list[dict[str, jax.Array]], when: str) -> dict[str, float]:
    values = jax.device_get(history)
    means = {name: float(np.mean([each[name] for each in values])) for name in values[0]}
    if not all(map(math.isfinite, means.values())):
        raise InputError(f"training diverged for {when}; check LEARNING_RATE and the weights")
    return means


def _placed_like(mesh: Mesh, shapes: PyTree) -> PyTree:
    return jax.tree.map(
        lambda leaf, sharding: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
        shapes,
        parameter_shardings(mesh, shapes),
    )
