"""Lets an encoder pass over a batch's tokens alone, with no padding. For prediction on one CPU.

The tokens make one long row, longest sequence first. Each sequence attends within a window of
about its own length.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from set_jax.t5 import ops
from set_jax.t5.config import Precision

WINDOWS = 8  # The most sizes of window. Each adds to the compilation.
LANES = 32  # Their sizes are multiples of this.

Heads = Float[Array, "head token size"]


class Sequences(NamedTuple):
    positions: Int[Array | np.ndarray, " token"]  # In the flattened rows; a spare one is past them.
    lengths: Int[Array | np.ndarray, " sequence"]  # Longest first, and 0 for an unused slot.

    @classmethod
    def of(cls, segments: Int[np.ndarray, "row length"], slots: int, tokens: int) -> "Sequences":
        """The segments must fill no more than `tokens` positions."""
        rows, columns = np.nonzero(segments)
        owners = rows * slots + segments[rows, columns] - 1
        lengths = np.bincount(owners, minlength=len(segments) * slots)
        filled = np.flatnonzero(segments)[np.argsort(-lengths[owners], kind="stable")]
        positions = np.pad(filled, (0, tokens - len(filled)), constant_values=segments.size)
        return cls(positions.astype(np.int32), np.sort(lengths)[::-1].astype(np.int32))

    def apply(
        self,
        function: Callable[[Float[Array, "1 token width"]], Float[Array, "1 token width"]],
        rows: Float[Array, "row length width"],
    ) -> Float[Array, "row length width"]:
        """What the function makes of the rows' tokens, back in their rows. Padding gets zeros."""
        flat = rows.reshape(-1, rows.shape[-1])
        (outputs,) = function(jnp.take(flat, self.positions, axis=0, mode="clip")[None])
        padded = jnp.zeros(flat.shape, outputs.dtype).at[self.positions].set(outputs, mode="drop")
        return padded.reshape(rows.shape)


def attention(
    queries: Heads,
    keys: Heads,
    values: Heads,
    sequences: Sequences,
    bias: Float[Array, "head longest longest"],
    dtype: Precision,
) -> Heads:
    lengths = jnp.asarray(sequences.lengths)
    longest, starts = bias.shape[1], jnp.cumsum(lengths) - lengths
    spare = (0, 0), (0, longest), (0, 0)  # The last window may reach past the row.
    arrays = [jnp.pad(array.astype(dtype), spare) for array in (queries, keys, values)]

    def attend(size: int, bias: Array, sequence: Array, by_token: Array) -> Array:
        start, mask = starts[sequence], jnp.arange(size) < lengths[sequence]
        queries, keys, values = (jax.lax.dynamic_slice_in_dim(a, start, size, 1) for a in arrays)
        heads = ops.attend(queries, keys, values, mask, bias, dtype).astype(dtype)
        # What is written past the sequence's end, the next one writes over.
        return jax.lax.dynamic_update_slice_in_dim(by_token, heads.swapaxes(0, 1), start, axis=0)

    by_token = jnp.zeros_like(arrays[0].swapaxes(0, 1))
    step = -(-longest // (WINDOWS * LANES)) * LANES
    for size in range(longest, 0, -step):
        first, stop = ((lengths > least).sum() for least in (size, max(size - step, 0)))
        attend_own = partial(attend, size, bias[:, :size, :size])
        by_token = jax.lax.fori_loop(first, stop, attend_own, by_token)
    return by_token[:-longest].swapaxes(0, 1)
