"""Runs the grid network over packed passes, and gathers what it says of each entity."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array

from set_jax.methods.grid.decoding import Evidence
from set_jax.methods.grid.network import GridNetwork
from set_jax.methods.grid.places import NO_PLACE
from set_jax.packing import Batch, Example
from set_jax.prediction import as_finished
from set_jax.t5.network import Params, variables

SLOTS = 8  # Passes in a packed row.
OPTIONS = 16  # The likeliest locations of a cell, which are all that leave the device.


def read(
    network: GridNetwork, mesh: Mesh, params: Params, passes: Sequence[Example]
) -> Iterator[tuple[int, list[Evidence]]]:
    """Yields each pass's index and its entities' evidence, in an order that the passes set."""
    results = as_finished(partial(_read, network, params), passes, mesh, SLOTS)
    for index, (outputs, row, slot) in results:
        cells = np.flatnonzero(row["cells"]["segments"] == slot + 1)
        by_entity = np.split(cells, np.flatnonzero(row["cells"]["steps"][cells] == 0)[1:])
        yield index, [Evidence(*(array[own] for array in outputs)) for own in by_entity]


@partial(jax.jit, static_argnums=0)
def _read(network: GridNetwork, params: Params, batch: Batch) -> tuple[Array, Array, Array]:
    """The fields of `Evidence`, for every cell of every row."""
    scores = network.bind(variables(params))(batch)
    log_probs, options = jax.lax.top_k(scores.options, min(OPTIONS, scores.options.shape[-1]))
    places = jax.vmap(lambda row, chosen: row[chosen])(scores.places, options)
    # An option of another procedure in the row can only fill up a short list.
    places = jnp.where(log_probs > -1e20, places, NO_PLACE)
    return jax.nn.log_softmax(scores.states), places, jnp.exp(log_probs)
