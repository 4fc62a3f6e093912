"""One device mesh, and one table of rules, for data, fully sharded and tensor parallelism."""

from collections.abc import Sequence
from math import prod
from typing import Any

import jax
import numpy as np
from jax.experimental import mesh_utils, multihost_utils
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from set_jax.errors import InputError

# The mesh axes that split each logical axis.
AXIS_RULES = {
    "batch": ("data", "fsdp"),
    "embed": ("fsdp",),
    "heads": ("tensor",),
    "mlp": ("tensor",),
    "vocabulary": ("tensor",),
}

# The last axes of each large parameter, by its name. Other parameters are replicated.
PARAMETER_AXES = {
    "embedding": ("vocabulary", "embed"),
    "head": ("vocabulary", "embed"),
    "query": ("heads", "embed"),
    "key": ("heads", "embed"),
    "value": ("heads", "embed"),
    "out": ("embed", "heads"),
    "wi": ("mlp", "embed"),
    "wi_0": ("mlp", "embed"),
    "wi_1": ("mlp", "embed"),
    "wo": ("embed", "mlp"),
}


def make_mesh(
    fsdp: int | None = 1, tensor: int = 1, devices: Sequence[jax.Device] | None = None
) -> Mesh:
    """Devices left over work on different examples; `fsdp=None` leaves none over."""
    devices = devices or jax.devices()
    fsdp = fsdp or max(len(devices) // tensor, 1)
    if len(devices) % (fsdp * tensor):
        raise InputError(
            f"FSDP_SHARDS={fsdp} times TENSOR_SHARDS={tensor} must divide the number of devices, "
            f"which is {len(devices)}"
        )
    shape = (len(devices) // (fsdp * tensor), fsdp, tensor)
    # jax.make_mesh would refuse GPUs on several hosts, as "slices".
    grid = mesh_utils.create_device_mesh(shape, devices, allow_split_physical_axes=True)
    return Mesh(grid, ("data", "fsdp", "tensor"), (AxisType.Auto,) * 3)


def shards(mesh: Mesh | AbstractMesh, axis: str) -> int:
    return prod(mesh.shape[name] for name in AXIS_RULES[axis])


def is_one_cpu(mesh: Mesh | AbstractMesh) -> bool:
    return jax.default_backend() == "cpu" and mesh.size <= 1


def parameter_shardings(mesh: Mesh | AbstractMesh, tree: PyTree) -> PyTree[NamedSharding]:
    """Shardings for parameters, or for a tree that mirrors them, as an optimizer's state does."""

    def sharding(path: tuple[Any, ...], leaf: Any) -> NamedSharding:
        axes = PARAMETER_AXES.get(jax.tree_util.keystr(path[-1:], simple=True), ())
        stacked = leaf.ndim - len(axes)
        splits = [
            AXIS_RULES[axis] if size % shards(mesh, axis) == 0 else None
            for axis, size in zip(axes, leaf.shape[stacked:], strict=True)
        ]
        return NamedSharding(mesh, PartitionSpec(*[None] * stacked, *splits))

    return jax.tree.map_with_path(sharding, tree)


def placed_like(mesh: Mesh | AbstractMesh, shapes: PyTree) -> PyTree[jax.ShapeDtypeStruct]:
    return jax.tree.map(
        lambda leaf, sharding: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
        shapes,
        parameter_shardings(mesh, shapes),
    )


def place_parameters(mesh: Mesh, tree: PyTree) -> PyTree[Array]:
    return place(tree, parameter_shardings(mesh, tree))


def place(tree: PyTree, shardings: PyTree[NamedSharding]) -> PyTree[Array]:
    """Each host reads only its devices' parts; `device_put` would compare the hosts' arrays."""

    def placed(sharding: NamedSharding, array: np.ndarray) -> Array:
        return jax.make_array_from_process_local_data(sharding, array, np.shape(array))

    return jax.tree.map(placed, jax.tree.broadcast(shardings, tree), tree)


def fetch(tree: PyTree[Array]) -> PyTree[np.ndarray]:
    """Whole arrays, on every host. All must ask together."""
    if jax.process_count() == 1:
        return jax.device_get(tree)
    return multihost_utils.process_allgather(tree, tiled=True)


def batch_sharding(mesh: Mesh | AbstractMesh, leading_axes: int = 0) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*[None] * leading_axes, AXIS_RULES["batch"]))


def own_rows(mesh: Mesh, count: int) -> set[int]:
    """The rows of a batch that go to this host's devices."""
    parts = batch_sharding(mesh).addressable_devices_indices_map((count,)).values()
    return {row for part in parts if part for row in range(count)[part[0]]}


def split_by_batch(activations: Array) -> Array:
    """Keeps activations split by rows, so that sharded weights come to them and not the reverse."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        return activations
    return jax.lax.with_sharding_constraint(activations, batch_sharding(mesh))
