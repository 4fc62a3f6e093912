"""Low-rank adapters (Hu et al., 2021) for the kernels of T5's layers."""

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, PyTree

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


def variables(params: PyTree[Array]) -> dict[str, PyTree[Array]]:
    """Flax's variables for parameters that may hold adapters, under the key `COLLECTION`."""
    plain = {name: value for name, value in params.items() if name != COLLECTION}
    return {"params": plain, COLLECTION: params.get(COLLECTION, {})}
