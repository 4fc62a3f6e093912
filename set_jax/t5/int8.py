"""Products of 8-bit integers, at which a CPU is twice as fast as at bfloat16. For prediction only.

Each row of a kernel has a scale of its own, stored beside it. So has each token, found as it comes.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from math import gcd
from operator import or_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, PyTree

from set_jax.t5 import adapters, ops
from set_jax.t5.config import Architecture

COLLECTION = "int8"
CACHED_AS = "int8-1"  # Users' caches outlive a release: count up when `kernels` rounds otherwise.
SCALES = "_scales"  # Ends the name of a kernel's scales.
LARGEST = 127
# A few of this kernel's inputs are huge, and would leave the others few levels. So it and they are
# rotated alike, which spreads each over a block of its neighbours and changes no product.
_ROTATED, _BLOCK = "wo", 64
# Short answers multiply these along their other axis.
_LEFT_ALONE = ("cross_attention", "key"), ("cross_attention", "value")
_THREADS = 4  # Each holds a few copies of one layer's kernel.


def is_faster() -> bool:
    """Before jax 0.12, a CPU multiplies integers more slowly than bfloat16."""
    return jax.default_backend() == "cpu" and jax.__version_info__ >= (0, 12)


def kernels(params: PyTree[np.ndarray], architecture: Architecture) -> PyTree[np.ndarray]:
    """What stands in for the kernels of T5's layers and for their adapters. All on the host."""
    flat = flatten_dict(params)

    def rounded(path: tuple[str, ...]) -> dict[tuple[str, ...], np.ndarray]:
        shape = flat[path].shape
        integers, scales = np.empty(shape, np.int8), np.empty(shape[:2], np.float32)
        for layer, merged in enumerate(adapters.merged(params, path, architecture)):
            if path[-1] == _ROTATED:
                rotation = _hadamard(merged.shape[1])
                merged = merged.reshape(-1, len(rotation)) @ (rotation / len(rotation))
            integers[layer], scales[layer] = _rounded(merged.reshape(shape[1:]))
        return {path: integers, (*path[:-1], path[-1] + SCALES): scales}

    paths = [
        path
        for path, kernel in flat.items()
        if path[1:2] == ("layers",) and kernel.ndim == 3 and path[-2:] not in _LEFT_ALONE
    ]
    with ThreadPoolExecutor(_THREADS) as threads:
        return unflatten_dict(reduce(or_, threads.map(rounded, paths), {}))


def not_replaced(params: PyTree[np.ndarray], kernels: PyTree[np.ndarray]) -> PyTree[np.ndarray]:
    flat, replaced = flatten_dict(params), flatten_dict(kernels)
    return unflatten_dict({path: array for path, array in flat.items() if path not in replaced})


def project(
    inputs: Float[Array, "*batch inputs"], stored: Mapping[str, Array], name: str
) -> Float[Array, "*batch outputs"]:
    """Multiplies by the named one of a layer's `kernels`."""
    *batch, size = inputs.shape
    if name == _ROTATED:
        rotation = jnp.asarray(_hadamard(size))
        inputs = ops.project(inputs.reshape(-1, len(rotation)), rotation, "bfloat16")
    integers, scales = _rounded(inputs.reshape(-1, size).astype(jnp.float32))
    sums = jnp.einsum("ni,oi->no", integers, stored[name], preferred_element_type=jnp.int32)
    return (sums * scales[:, None] * stored[name + SCALES]).reshape(*batch, -1)


def _hadamard(inputs: int) -> Float[np.ndarray, "block block"]:
    """Symmetric, and its square is its size times the identity."""
    pairs = [np.array([[1, 1], [1, -1]], np.float32)] * (gcd(inputs, _BLOCK).bit_length() - 1)
    return reduce(np.kron, pairs, np.ones((1, 1), np.float32))


def _rounded(rows: Any) -> tuple[Any, Any]:
    """Integers and each row's scale, from a float32 matrix of NumPy's or of JAX's."""
    scales = abs(rows).max(-1).clip(min=1e-30) / LARGEST
    return (rows * (1 / scales)[:, None]).round().astype("int8"), scales
