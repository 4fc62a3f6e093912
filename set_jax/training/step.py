"""One optimizer update, compiled for a mesh."""

from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import AbstractMesh, Mesh
from jaxtyping import Array, Float, PRNGKeyArray

from set_jax.experiment import Experiment
from set_jax.mesh import parameter_shardings
from set_jax.methods.base import Loss
from set_jax.packing import Batch
from set_jax.t5.network import Params


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


def learning_rate(experiment: Experiment, step: int, total_steps: int) -> float:
    """The rate of an update; steps count from 0."""
    warmup = experiment.warmup_steps
    if step < warmup:
        return experiment.learning_rate * (step + 1) / warmup
    if experiment.schedule == "linear":
        return experiment.learning_rate * (total_steps - step) / (total_steps - warmup)
    return experiment.learning_rate


def _optimizer(experiment: Experiment, rate: Array | float) -> optax.GradientTransformation:
    adamw = optax.adamw(
        rate,
        b1=experiment.adam_b1,
        b2=experiment.adam_b2,
        eps=experiment.adam_epsilon,
        weight_decay=experiment.weight_decay,
    )
    return optax.chain(optax.clip_by_global_norm(experiment.clip_norm), adamw)


def initial_state(experiment: Experiment, mesh: Mesh | AbstractMesh, params: Params) -> TrainState:
    """Takes over the parameters, and makes the optimizer's state already sharded."""
    init = _optimizer(experiment, 0.0).init
    shardings = parameter_shardings(mesh, jax.eval_shape(init, params))
    return TrainState(params, jax.jit(init, out_shardings=shardings)(params))


def mean_loss_and_gradient(
    loss: Loss, params: Params, batch: Batch, key: PRNGKeyArray, microbatches: int
) -> tuple[Float[Array, ""], Params]:
    """The mean over the whole batch, however unevenly its microbatches are filled."""
    differentiate = jax.value_and_grad(loss, has_aux=True)
    if microbatches == 1:
        (total, count), gradient = differentiate(params, batch, key)
    else:

        def add(sums: tuple, inputs: tuple[Batch, PRNGKeyArray]) -> tuple[tuple, None]:
            return jax.tree.map(jnp.add, sums, differentiate(params, *inputs)), None

        # Each microbatch takes every n-th row, so that no row has to change device.
        split = jax.tree.map(
            lambda rows: rows.reshape(-1, microbatches, *rows.shape[1:]).swapaxes(0, 1), batch
        )
        zeros = (jnp.zeros(()), jnp.zeros(())), jax.tree.map(jnp.zeros_like, params)
        keys = jax.random.split(key, microbatches)
        ((total, count), gradient), _ = jax.lax.scan(add, zeros, (split, keys))
    return jax.tree.map(lambda summed: summed / jnp.maximum(count, 1), (total, gradient))


@lru_cache(1)  # The parts of a model often share a loss, and then one compilation.
def make_update(
    experiment: Experiment, mesh: Mesh | AbstractMesh, loss: Loss
) -> jax.stages.Wrapped:
    def update(
        state: TrainState, frozen: Params, batch: Batch, key: PRNGKeyArray, step: Array, rate: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        """Consumes the state."""
        mean, gradient = mean_loss_and_gradient(
            lambda params, *inputs: loss(params | frozen, *inputs),
            state.params,
            batch,
            jax.random.fold_in(key, step),
            experiment.microbatches,
        )
        changes, optimizer = _optimizer(experiment, rate).update(
            gradient, state.optimizer, state.params
        )
        state = TrainState(optax.apply_updates(state.params, changes), optimizer)
        state = jax.lax.with_sharding_constraint(state, parameter_shardings(mesh, state))
        return state, {"loss": mean, "gradient_norm": optax.tree.norm(gradient)}

    return jax.jit(update, donate_argnums=0)
