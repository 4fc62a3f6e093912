"""Trains one network, from its start or from its latest checkpoint."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import msgspec
import numpy as np
from jax.sharding import Mesh

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.mesh import batch_sharding, place, place_parameters, placed_like, shards
from set_jax.methods.base import BatchOrder, Part
from set_jax.progress import ProgressBar, console
from set_jax.t5.network import Params
from set_jax.training import preemption
from set_jax.training.batches import Batches
from set_jax.training.checkpoints import Checkpoints
from set_jax.training.logs import Logs
from set_jax.training.step import Metrics, Stint, TrainState, initial_state, learning_rate, updates

STINT = 10  # The most updates in one program.


def check_part(experiment: Experiment, mesh: Mesh, part: Part, run: Path) -> None:
    """Refuses checkpoints that training could not go on from."""
    _, total, like = _plan(experiment, mesh, part)
    with Checkpoints(run / "checkpoints" / part.name) as checkpoints:
        if (first := checkpoints.step) > total:
            raise InputError(f"{part.name} has already had {first} steps, more than {total}", run)
        checkpoints.verify(like)


def train_part(experiment: Experiment, mesh: Mesh, part: Part, run: Path) -> Params:
    """Returns the trained parameters that were best on dev."""
    batches, total, like = _plan(experiment, mesh, part)
    with Checkpoints(run / "checkpoints" / part.name) as checkpoints:
        first = checkpoints.step
        if first < total:
            if first:
                console.print(f"{part.name}: resuming after step {first}")
                state = checkpoints.latest_state(like)
            else:
                state = initial_state(experiment, mesh, place_parameters(mesh, part.initial))
            with preemption.deferred(), Logs(run, part.name, first) as logs:
                _run_steps(
                    experiment, mesh, part, batches, state, range(first, total), checkpoints, logs
                )
                checkpoints.wait()
        elif not checkpoints.latest_is_scored():  # The run was cut short to end here.
            state = checkpoints.latest_state(like)
            checkpoints.save(first, state, part.dev_score(state.params))
        return checkpoints.best_params(like.params)


def _plan(experiment: Experiment, mesh: Mesh, part: Part) -> tuple[BatchOrder, int, TrainState]:
    """The batches, the number of steps, and the shapes and shardings of the state."""
    row_multiple = shards(mesh, "batch") * experiment.microbatches
    order = part.batches or partial(
        Batches, part.versions, experiment.batch_size, part.seed, mesh=mesh
    )
    batches = order(row_multiple)
    total = experiment.train_steps or experiment.epochs * batches.steps_per_epoch
    like = placed_like(
        mesh, jax.eval_shape(lambda p: initial_state(experiment, mesh, p), part.initial)
    )
    return batches, total, like


def _run_steps(
    experiment: Experiment,
    mesh: Mesh,
    part: Part,
    batches: BatchOrder,
    state: TrainState,
    steps: range,
    checkpoints: Checkpoints,
    logs: Logs,
) -> None:
    eval_period = experiment.eval_period or batches.steps_per_epoch
    save_periods = eval_period, experiment.checkpoint_period or eval_period, steps.stop
    key, done, logged = jax.random.key(part.seed), steps.start, steps.start
    unlogged: list[Metrics] = []
    note, history = "", checkpoints.history()
    rate = partial(learning_rate, experiment, total_steps=steps.stop, dev_scores=history)
    compiled_for = msgspec.structs.replace(experiment, random_seed=0)  # One program for any seed.

    def log() -> None:
        nonlocal unlogged, logged, note
        means = _finite_means(unlogged, done - logged, f"{part.name} by step {done}")
        logs.write(done, means | {"learning_rate": rate(done - 1)})
        unlogged, logged, note = [], done, f"loss {means['loss']:.3f}"

    with ProgressBar(part.name, steps.stop, done) as bar:
        while done < steps.stop:
            size = min(
                STINT,
                *(period - done % period for period in (*save_periods, experiment.log_period)),
            )
            stint = _stint(mesh, batches, rate, done, size)
            jax.block_until_ready(unlogged)  # That was packed while the devices worked.
            bar.update(done, note)
            if preemption.noticed():
                if unlogged:
                    log()
                if done > steps.start:
                    checkpoints.save(done, state, None, history)
                console.print(f"{part.name}: preempted after step {done}; run again to resume")
                break
            with jax.set_mesh(mesh):
                state, sums = updates(compiled_for, part.loss, state, part.frozen, key, stint)
            unlogged.append(sums)
            done += stint.size
            saves = any(done % period == 0 for period in save_periods)
            if saves or done % experiment.log_period == 0:
                log()
            score = None
            if done % eval_period == 0 or done == steps.stop:
                score = part.dev_score(state.params)
                history += [score] * (done > experiment.warmup_steps and done % eval_period == 0)
                name, figure = part.shown_score(score)
                logs.write(done, {name: figure})
                result = f"{name.replace('_', ' ')} {figure:.3f}"
                console.print(f"{part.name}: step {done}, {note}, {result}")
            if saves:
                checkpoints.save(done, state, score, history)
        bar.update(done, note)


def _stint(
    mesh: Mesh, batches: BatchOrder, rate: Callable[[int], float], first: int, most: int
) -> Stint:
    packed = [*batches.alike(range(first, first + most))]
    size = len(packed)
    rates = [rate(step) for step in range(first, first + size)]
    stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *packed, *packed[:1] * (STINT - size))
    placed = place(stacked, batch_sharding(mesh, leading_axes=1))
    return Stint(first, size, placed, np.pad(rates, (0, STINT - size)))


def _finite_means(sums: list[Metrics], count: int, when: str) -> dict[str, float]:
    means = jax.tree.map(lambda *values: float(sum(values)) / count, *jax.device_get(sums))
    if not all(map(math.isfinite, means.values())):
        raise InputError(f"training diverged for {when}; check LEARNING_RATE and the weights")
    return means
