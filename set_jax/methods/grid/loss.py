"""The grid model's training loss."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from set_jax.methods.cells import CELL_STATES
from set_jax.methods.grid.network import Scores
from set_jax.methods.grid.places import NO_PLACE
from set_jax.procedure import PROPARA, Scheme
from set_jax.t5.ops import MASKED

STAY_WEIGHT = 0.3  # Of the location of an entity that has not just arrived there.
FORBIDDEN = -1e4


def grid_loss(
    scores: Scores, cells: dict[str, Array], chain_share: float, scheme: Scheme = PROPARA
) -> tuple[Array, Array]:
    """The sum over the batch's cells, and their number."""
    states = CELL_STATES[scheme]
    is_cell, is_start = cells["segments"] > 0, cells["steps"] == 0
    log_probs = jax.nn.log_softmax(
        jnp.where(is_start[..., None] & ~states.starts, FORBIDDEN, scores.states)
    )
    gold = jnp.take_along_axis(log_probs, cells["states"][..., None], axis=-1)[..., 0]
    total = -jnp.where(is_cell, gold, 0).sum()
    if chain_share:
        # Padding cells are chains of their own, whose probabilities sum to one.
        total += chain_share * log_valid_mass(log_probs, is_start, scheme).sum()
    stays = ~is_start & jnp.asarray(states.stays)[cells["states"]]
    weights = is_cell * (cells["places"] != NO_PLACE) * jnp.where(stays, STAY_WEIGHT, 1)
    total -= (weights * _place_log_probs(scores, cells["places"])).sum()
    return total, is_cell.sum(dtype="float32")


def log_valid_mass(
    log_probs: Float[Array, "row cell state"],
    is_start: Bool[Array, "row cell"],
    scheme: Scheme = PROPARA,
) -> Float[Array, " row"]:
    """The log-probability that states drawn for each cell alone make valid chains.

    Added to the cells' cross-entropies, it makes them the loss of a conditional random field.
    """
    allowed = CELL_STATES[scheme].follows | is_start[..., None, None]
    steps = jnp.where(allowed, log_probs[:, :, None], FORBIDDEN)

    def join(left: Array, right: Array) -> Array:
        return jax.nn.logsumexp(left[..., None] + right[..., None, :, :], axis=-2)

    return jax.nn.logsumexp(jax.lax.associative_scan(join, steps, axis=1)[:, -1, 0], axis=-1)


def _place_log_probs(scores: Scores, places: Int[Array, "row cell"]) -> Float[Array, "row cell"]:
    """Sums over every option that names the place."""
    names_place = scores.places[:, None] == places[..., None]
    summed = jax.nn.logsumexp(jnp.where(names_place, scores.options, MASKED), axis=-1)
    return jnp.maximum(summed, FORBIDDEN)
