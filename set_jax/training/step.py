"""Optimizer updates, compiled for a mesh."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import AbstractMesh, Mesh
from jaxtyping import Array, Float, PRNGKeyArray

from set_jax.experiment import Experiment
from set_jax.mesh import parameter_shardings
from set_jax.methods.base import Loss
from set_jax.packing import Batch
from set_jax.t5.network import Params

PLATEAU_FALL, PLATEAU_FLOOR = 0.2, 0.05

Metrics = dict[str, Float[Array, ""]]


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


class Stint(NamedTuple):
    """Consecutive updates that run as one program.

    That spares an accelerator the dispatches, and a CPU the mapping of fresh scratch space, which
    can take as long as an update. Only the first `size` are made, so one program serves any number.
    """

    first: int
    size: int
    batches: Batch  # Stacked.
    rates: Float[np.ndarray, " update"]


def learning_rate(
    experiment: Experiment, step: int, total_steps: int, dev_scores: Sequence[float] = ()
) -> float:
    """The rate of an update, given the scores since the warm-up. Steps count from 0."""
    warmup = experiment.warmup_steps
    if step < warmup:
        return experiment.learning_rate * (step + 1) / warmup
    if experiment.schedule == "linear":
        return experiment.learning_rate * (total_steps - step) / (total_steps - warmup)
    if experiment.schedule == "plateau":
        return experiment.learning_rate * max(PLATEAU_FALL ** _plateaus(dev_scores), PLATEAU_FLOOR)
    return experiment.learning_rate


def _plateaus(scores: Sequence[float]) -> int:
    best, stalls, plateaus = -np.inf, 0, 0
    for score in scores:
        best, stalls = (score, 0) if score > best else (best, stalls + 1)
        plateaus += stalls > 0 and stalls % 2 == 0
    return plateaus


def optimizer(experiment: Experiment, rate: Array | float) -> optax.GradientTransformation:
    adamw = optax.adamw(
        rate,
        b1=experiment.adam_b1,
        b2=experiment.adam_b2,
        eps=experiment.adam_epsilon,
        weight_decay=experiment.weight_decay,
    )
    limit = experiment.clip_norm
    return optax.chain(optax.clip_by_global_norm(limit) if limit else optax.identity(), adamw)


def initial_state(experiment: Experiment, mesh: Mesh | AbstractMesh, params: Params) -> TrainState:
    """Takes over the parameters, and makes the optimizer's state already sharded."""
    init = optimizer(experiment, 0.0).init
    shardings = parameter_shardings(mesh, jax.eval_shape(init, params))
    return TrainState(params, jax.jit(init, out_shardings=shardings)(params))


def mean_loss_and_gradient(
    loss: Loss, params: Params, batch: Batch, key: PRNGKeyArray, microbatches: int
) -> tuple[Float[Array, ""], Params]:
    """The mean over the whole batch, however unevenly its microbatches are filled."""

    def mean(params: Params) -> Array:
        total, count = loss(params, batch, key)
        return total / jnp.maximum(count, 1)

    if microbatches == 1:  # Dividing first spares a pass over the gradient.
        return jax.value_and_grad(mean)(params)

    def add(sums: tuple, inputs: tuple[Batch, PRNGKeyArray]) -> tuple[tuple, None]:
        own = jax.value_and_grad(loss, has_aux=True)(params, *inputs)
        return jax.tree.map(jnp.add, sums, own), None

    # Each microbatch takes every n-th row, so that no row has to change device.
    split = jax.tree.map(
        lambda rows: rows.reshape(-1, microbatches, *rows.shape[1:]).swapaxes(0, 1), batch
    )
    zeros = (jnp.zeros(()), jnp.zeros(())), jax.tree.map(jnp.zeros_like, params)
    keys = jax.random.split(key, microbatches)
    ((total, count), gradient), _ = jax.lax.scan(add, zeros, (split, keys))
    return jax.tree.map(lambda summed: summed / jnp.maximum(count, 1), (total, gradient))


def update(
    experiment: Experiment,
    loss: Loss,
    state: TrainState,
    batch: Batch,
    key: PRNGKeyArray,
    rate: Array,
) -> tuple[TrainState, Metrics]:
    mean, gradient = mean_loss_and_gradient(loss, state.params, batch, key, experiment.microbatches)
    changes, moments = optimizer(experiment, rate).update(gradient, state.optimizer, state.params)
    state = _pinned(TrainState(optax.apply_updates(state.params, changes), moments))
    return state, {"loss": mean, "gradient_norm": optax.tree.norm(gradient)}


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def updates(
    experiment: Experiment,
    loss: Loss,
    state: TrainState,
    frozen: Params,
    key: PRNGKeyArray,
    stint: Stint,
) -> tuple[TrainState, Metrics]:
    """Consumes the state, under the current mesh. Returns the sums of the updates' metrics."""

    def whole_loss(params: Params, batch: Batch, key: PRNGKeyArray) -> tuple[Array, Array]:
        return loss(params | frozen, batch, key)

    def advance(index: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        batch, rate = jax.tree.map(lambda array: array[index], (stint.batches, stint.rates))
        step_key = jax.random.fold_in(key, stint.first + index)
        state, metrics = update(experiment, whole_loss, carry[0], batch, step_key, rate)
        return state, jax.tree.map(jnp.add, carry[1], metrics)

    zeros = dict.fromkeys(("loss", "gradient_norm"), jnp.zeros(()))
    state, sums = jax.lax.fori_loop(0, stint.size, advance, (state, zeros))
    return _pinned(state), sums


def _pinned(state: TrainState) -> TrainState:
    shardings = parameter_shardings(jax.sharding.get_abstract_mesh(), state)
    return jax.lax.with_sharding_constraint(state, shardings)
