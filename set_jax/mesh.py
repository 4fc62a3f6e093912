"""One device mesh, and one table of rules, for data, fully sharded and tensor parallelism."""

from collections.abc import Sequence
from math import prod
from typing import Any

import jax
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
    return jax.make_mesh(shape, ("data", "fsdp", "tensor"), (AxisType.Auto,) * 3, devices=devices)


def shards(mesh: Mesh | AbstractMesh, axis: str) -> int:
    return prod(mesh.shape[name] for name in AXIS_RULES[axis])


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
    return jax.device_put(tree, parameter_shardings(mesh, tree))


def batch_sharding(mesh: Mesh | AbstractMesh, leading_axes: int = 0) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(*[None] * leading_axes, AXIS_RULES["batch"]))


def split_by_batch(activations: Array) -> Array:
    """Keeps activations split by rows, so that sharded weights come to them and not the reverse."""
    mesh = jax.sharding.get_abstract_mesh()
    if mesh.empty:
        return activations
    return jax.lax.with_sharding_constraint(activations, batch_sharding(mesh))
