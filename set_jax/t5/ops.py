"""The numerical building blocks of the network, written for speed."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from set_jax.mesh import is_one_cpu
from set_jax.t5.config import Compute, Precision

MASKED = -1e30
LONG_ROW = 64
KEPT = "kept"


def keep(value: Array, dtype: Precision | None = None) -> Array:
    """Marks a value that a layer stores for its backward pass, which recomputes all others.

    Recomputing what lies between two products is faster than writing and reading it.
    """
    return checkpoint_name(value.astype(dtype or value.dtype), KEPT)


@partial(jax.custom_vjp, nondiff_argnums=(0, 3))
def contract(formula: str, left: Array, right: Array, dtype: Precision) -> Array:
    """An einsum of inputs rounded to `dtype` and summed in float32, forward and backward.

    Plain differentiation would multiply by the float32 cotangent, at half the speed.
    """
    left, right = left.astype(dtype), right.astype(dtype)
    if dtype == "float32":
        return jnp.einsum(formula, left, right, precision="highest")
    if jax.default_backend() == "cpu" and jax.__version_info__ < (0, 12):
        return _contract_in_plain_layout(formula, left, right)
    return jnp.einsum(formula, left, right, preferred_element_type=jnp.float32)


def _contract_in_plain_layout(formula: str, left: Array, right: Array) -> Array:
    """Before jax 0.12, a CPU's bfloat16 kernel needs the left side's summed axes last.

    Other layouts run in float32 or fail; the barriers keep XLA from rewriting this one into them.
    """
    left_axes, right_axes, axes = formula.replace("->", ",").split(",")
    summed = [axis for axis in left_axes if axis not in axes]
    shared = [axis for axis in axes if axis in left_axes and axis in right_axes]
    plain = "".join(shared + [axis for axis in left_axes if axis not in right_axes] + summed)
    left, right = jax.lax.optimization_barrier((jnp.einsum(f"{left_axes}->{plain}", left), right))
    contracting, batch = (
        ([plain.index(axis) for axis in group], [right_axes.index(axis) for axis in group])
        for group in (summed, shared)
    )
    product = jax.lax.dot_general(
        left, right, (contracting, batch), preferred_element_type=jnp.float32
    )
    product_axes = "".join(axis for axis in dict.fromkeys(plain + right_axes) if axis in axes)
    return jnp.einsum(f"{product_axes}->{axes}", jax.lax.optimization_barrier(product))


def _contract_forward(
    formula: str, left: Array, right: Array, dtype: Precision
) -> tuple[Array, tuple[Array, ...]]:
    rounded = left.astype(dtype), right.astype(dtype)
    dtype_witnesses = jnp.zeros(0, left.dtype), jnp.zeros(0, right.dtype)
    return contract(formula, *rounded, dtype), (*rounded, *dtype_witnesses)


def _contract_backward(
    formula: str, dtype: Precision, saved: tuple[Array, ...], cotangent: Array
) -> tuple[Array, Array]:
    left, right, like_left, like_right = saved
    left_axes, right_axes, axes = formula.replace("->", ",").split(",")
    to_left = contract(f"{axes},{right_axes}->{left_axes}", cotangent, right, dtype)
    to_right = contract(f"{axes},{left_axes}->{right_axes}", cotangent, left, dtype)
    return to_left.astype(like_left.dtype), to_right.astype(like_right.dtype)


contract.defvjp(_contract_forward, _contract_backward)


def project(
    inputs: Float[Array, "*batch inputs"], kernel: Float[Array, "outputs inputs"], dtype: Precision
) -> Float[Array, "*batch outputs"]:
    outputs = contract("ni,oi->no", inputs.reshape(-1, inputs.shape[-1]), kernel, dtype)
    return outputs.reshape(*inputs.shape[:-1], -1)


def _random_words(key: PRNGKeyArray, count: int) -> UInt32[Array, " count"]:
    """MurmurHash3's finaliser over a counter. It compiles far faster than `jax.random.bits`."""
    words = jnp.arange(count, dtype=jnp.uint32)
    for seed in jax.random.key_data(key):
        words += seed
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            words = (words ^ (words >> shift)) * np.uint32(factor)
    return words


def dropout(key: PRNGKeyArray | None, inputs: Array, rate: float) -> Array:
    """Elementwise dropout that draws a random word for each row and column, not each element.

    An element's number is their product, a multiplicative hash: uniform, nearly independent of
    any other, and cheap enough to fuse into the surrounding arithmetic.
    """
    if key is None:
        return inputs
    columns = inputs.shape[-1]
    words = _random_words(key, inputs.size // columns + columns)
    # Fused with these slices, a CPU's loop over the elements is not vectorised.
    by_row, by_column = jax.lax.optimization_barrier(
        (words[columns:].reshape(*inputs.shape[:-1], 1), words[:columns] | 1)
    )
    return inputs * ((by_row * by_column >= np.uint32(rate * 2**32)) * np.float32(1 / (1 - rate)))


def masked_softmax(logits: Array, mask: Bool[Array, "..."]) -> Array:
    return jax.nn.softmax(jnp.where(mask, logits, MASKED))


def attend(
    queries: Float[Array, "head query size"],
    keys: Float[Array, "head key size"],
    values: Float[Array, "head key size"],
    mask: Bool[Array, "*query key"],
    bias: Float[Array, "head query key"] | float,
    dtype: Precision,
    drop: Callable[[Array], Array] = lambda weights: weights,
) -> Float[Array, "head query size"]:
    weights = masked_softmax(contract("hqd,hkd->hqk", queries, keys, dtype) + bias, mask)
    return contract("hqk,hkd->hqd", drop(weights), values, dtype)


def attention(
    queries: Float[Array, "batch head query size"],
    keys: Float[Array, "batch head key size"],
    values: Float[Array, "batch head key size"],
    mask: Bool[Array, "#batch query key"],
    bias: Float[Array, "head query key"] | float,
    dropout_key: PRNGKeyArray | None,
    compute: Compute,
) -> Float[Array, "batch head query size"]:
    def attend_row(row: tuple) -> Array:
        queries, keys, values, mask, key = row
        drop = partial(dropout, key, rate=compute.dropout_rate)
        return attend(queries, keys, values, mask, bias, compute.dtype, drop)

    rows = (
        *(keep(array, compute.dtype) for array in (queries, keys, values)),
        jnp.broadcast_to(mask, (len(queries), *mask.shape[1:])),
        None if dropout_key is None else jax.random.split(dropout_key, len(queries)),
    )
    if is_one_cpu(jax.sharding.get_abstract_mesh()) and queries.shape[2] > LONG_ROW:
        # One row's weights fit the cache, and recomputing them is faster than storing them.
        return jax.lax.map(jax.checkpoint(attend_row, prevent_cse=False), rows)
    return jax.vmap(attend_row)(rows)


def position_buckets(
    offsets: Int[np.ndarray, " offset"], buckets: int, max_distance: int, *, causal: bool
) -> Int[np.ndarray, " offset"]:
    """Buckets key-minus-query offsets: exactly when near, logarithmically when far."""
    if causal:
        distances, first = np.maximum(-offsets, 0), np.zeros_like(offsets)
    else:
        buckets //= 2
        distances, first = np.abs(offsets), buckets * (offsets > 0)
    exact = buckets // 2
    ratios = np.maximum(distances, exact).astype(np.float32) / exact
    far = exact + np.log(ratios) / np.float32(np.log(max_distance / exact)) * (buckets - exact)
    return first + np.where(distances < exact, distances, np.minimum(far.astype(int), buckets - 1))


def position_bias(
    table: Float[Array, "bucket head"], length: int, max_distance: int, *, causal: bool
) -> Float[Array, "head query key"]:
    # Looks each offset up once, then shears copies of that row: the gradient needs no big scatter.
    offsets = np.r_[0:length, -length:0]
    row = table[position_buckets(offsets, len(table), max_distance, causal=causal)].T
    sheared = jnp.tile(row, length)[:, : length * (2 * length - 1)]
    return sheared.reshape(len(row), length, -1)[..., :length]
