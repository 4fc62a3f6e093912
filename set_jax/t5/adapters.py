"""Low-rank adapters (Hu et al., 2021) for the kernels of T5's layers."""

from collections.abc import Iterator

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, PyTree

from set_jax.t5.config import Architecture

COLLECTION = "adapters"
BASE = ("embedding", "encoder")  # The parts of T5 that an adapted model uses.
SCALE = 4.0


def new(params: PyTree[Array], rank: int, seed: int) -> PyTree[np.ndarray]:
    """Adapters that change nothing yet: a pair of matrices for each stacked kernel."""
    random, adapters = np.random.default_rng(seed), {}
    for (*module, name), kernel in sorted(flatten_dict(params).items()):
        if kernel.ndim == 3:
            layers, outputs, inputs = kernel.shape
            down = random.standard_normal((layers, rank, inputs), np.float32) * inputs**-0.5
            adapters[*module, f"{name}_down"] = down
            adapters[*module, f"{name}_up"] = np.zeros((layers, outputs, rank), np.float32)
    return unflatten_dict(adapters)


def merged(
    params: PyTree[np.ndarray], path: tuple[str, ...], architecture: Architecture
) -> Iterator[Float[np.ndarray, "outputs inputs"]]:
    """Each layer of the kernel at `path`, in float32, plus its adapter's change if it has one."""
    flat, (*module, name) = flatten_dict(params), path
    down, up = (flat.get((COLLECTION, *module, f"{name}_{side}")) for side in ("down", "up"))
    for layer, kernel in enumerate(flat[path]):
        kernel = kernel.astype(np.float32, copy=False)
        if down is not None:
            narrow = SCALE * architecture.gain(name) * down[layer].astype(np.float32)
            kernel = kernel + up[layer].astype(np.float32) @ narrow
        yield kernel
