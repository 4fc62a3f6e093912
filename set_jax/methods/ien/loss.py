"""IEN's loss: a linear-chain CRF over each entity's actions, and a softmax over its places."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from set_jax.methods.ien.network import Network
from set_jax.methods.ien.paragraphs import Paragraph
from set_jax.t5.network import Params


@dataclass(frozen=True)
class Loss:
    """Equal for equal networks, so that a run with another seed compiles nothing."""

    network: Network

    def __call__(self, params: Params, batch: Any, key: PRNGKeyArray) -> tuple[Array, Array]:
        """The sum over entities, and the number of paragraphs."""
        own: Paragraph = batch
        scores = self.network.bind({"params": params["network"]}, rngs={"dropout": key})(own)
        by_entity = jax.vmap(chain_loss, (None, 1, 1, None))
        steps = scores.actions[:, 1:], own.actions[:, 1:], own.is_position[:, 1:]
        actions = jax.vmap(by_entity, (None, 0, 0, 0))(scores.transitions, *steps)
        gold = jnp.take_along_axis(scores.places, own.places[..., None], axis=-1)[..., 0]
        counts = own.is_position.sum(1, keepdims=True)
        places = -jnp.where(own.is_position[..., None], gold, 0).sum(1) / counts.clip(min=1)
        total = jnp.where(own.entities.is_slot, actions + places, 0).sum()
        return total, (counts > 0).sum(dtype="float32")


def chain_loss(
    transitions: Float[Array, "action_or_start action_or_end"],
    emissions: Float[Array, "step action"],
    actions: Int[Array, " step"],
    is_step: Bool[Array, " step"],
) -> Float[Array, ""]:
    """The negative log-likelihood of the actions. Padding follows the steps."""
    edge = len(transitions) - 1
    path = jnp.pad(jnp.where(is_step, actions, edge), 1, constant_values=edge)
    moves = jnp.where(jnp.append(True, is_step), transitions[path[:-1], path[1:]], 0)
    emitted = jnp.take_along_axis(emissions, actions[:, None], axis=1)[:, 0]
    score = moves.sum() + jnp.where(is_step, emitted, 0).sum()
    return log_partition(transitions, emissions, is_step) - score


def log_partition(
    transitions: Float[Array, "action_or_start action_or_end"],
    emissions: Float[Array, "step action"],
    is_step: Bool[Array, " step"],
) -> Float[Array, ""]:
    def advance(scores: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        onward = jax.nn.logsumexp(scores[:, None] + transitions[:-1, :-1], axis=0) + step[0]
        return jnp.where(step[1], onward, scores), None

    first = transitions[-1, :-1] + emissions[0]
    scores, _ = jax.lax.scan(advance, first, (emissions[1:], is_step[1:]))
    return jax.nn.logsumexp(scores + transitions[:-1, -1])
