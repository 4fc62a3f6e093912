"""How T5X stores a tree of arrays: natively (a msgpack index and zarr folders) or with Orbax."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

import jax.numpy as jnp
import numpy as np
import tensorstore as ts
from flax import serialization
from flax.traverse_util import flatten_dict, unflatten_dict

from set_jax.errors import InputError
from set_jax.t5.checkpoint import brief, damaged

NATIVE_INDEX, ORBAX_INDEX = "checkpoint", "state/_METADATA"
NUMBERED = re.compile(r"checkpoint_(\d+)")  # T5X and Orbax add a suffix until a save is complete.
VERSION = 3
Stored = np.ndarray | dict[str, Any]  # An array, or the TensorStore spec that opens it.


def find(path: Path) -> Path | None:
    """`path` if it is a checkpoint, or else the latest complete checkpoint in it."""
    steps = {int(m[1]): p for p in path.glob("checkpoint_*") if (m := NUMBERED.fullmatch(p.name))}
    for folder in (*(steps[step] for step in sorted(steps, reverse=True)), path):
        if (folder / NATIVE_INDEX).is_file() or (folder / ORBAX_INDEX).is_file():
            return folder
    return None


def weights(folder: Path) -> dict[str, Stored]:
    """The checkpoint's weights, still unread, by names like `encoder/encoder_norm/scale`."""
    is_native = (folder / NATIVE_INDEX).is_file()
    index = NATIVE_INDEX if is_native else ORBAX_INDEX
    try:
        return (_native_weights if is_native else _orbax_weights)(folder.resolve() / index)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
        raise damaged(error, folder / index) from error


def shape(name: str, stored: Stored, folder: Path) -> tuple[int, ...]:
    try:
        return _open(stored).shape
    except ValueError as error:
        raise _unreadable(name, error, folder) from error


def load(name: str, stored: Stored, folder: Path) -> np.ndarray:
    try:
        array = _open(stored).read().result()
    except ValueError as error:
        raise _unreadable(name, error, folder) from error
    # Before zarr had bfloat16, T5X stored its bits as integers.
    return array.view(jnp.bfloat16) if array.dtype == np.uint16 else array


def save(weights: dict[str, np.ndarray], state: dict[str, np.ndarray], folder: Path) -> None:
    """The weights go into zarr, the only form whose shapes T5X checks; the state goes inline."""
    tree: dict[str, Stored] = {f"state/{name}": array for name, array in state.items()}
    for name, array in weights.items():
        path, sides = f"target.{name.replace('/', '.')}", list(array.shape)
        # Weights hardly compress. At level 0, gzip still adds its checksum.
        metadata = {"shape": sides, "chunks": sides, "compressor": {"id": "gzip", "level": 0}}
        spec = {"driver": "zarr", "dtype": array.dtype.name, "metadata": metadata}
        try:
            store = ts.open(spec | {"kvstore": _files(folder.resolve() / path)}, create=True)
            store.result().write(array).result()
        except ValueError as error:
            raise OSError(brief(error)) from error
        tree[f"target/{name}"] = spec | {"kvstore": _files(path)}
    index = {"version": VERSION, "optimizer": unflatten_dict(tree, sep="/")}
    (folder / NATIVE_INDEX).write_bytes(serialization.msgpack_serialize(index, in_place=True))


def _native_weights(index: Path) -> dict[str, Stored]:
    tree = serialization.msgpack_restore(index.read_bytes())["optimizer"]["target"]

    def local(spec: dict[str, Any]) -> dict[str, Any]:
        """Wherever the spec says that the array once was, it now lies beside the index."""
        path = PurePosixPath(spec.get("path") or spec["kvstore"]["path"])
        return {"driver": "zarr", "kvstore": _files(index.parent / path.name)}

    leaves = flatten_dict(tree, is_leaf=lambda _, node: "driver" in node, sep="/")
    return {name: local(leaf) if isinstance(leaf, dict) else leaf for name, leaf in leaves.items()}


def _orbax_weights(index: Path) -> dict[str, Stored]:
    metadata = json.loads(index.read_bytes())
    store = _files(index.parent)
    if metadata.get("use_ocdbt", True):
        store = {"driver": "ocdbt", "base": store}
    spec = {"driver": "zarr3" if metadata.get("use_zarr3") else "zarr", "kvstore": store}
    keys = ([k["key"] for k in leaf["key_metadata"]] for leaf in metadata["tree_metadata"].values())
    return {"/".join(key[1:]): spec | {"path": ".".join(key)} for key in keys if key[0] == "target"}


def _files(folder: Path | str) -> dict[str, Any]:
    return {"driver": "file", "path": f"{folder}/"}


def _open(stored: Stored) -> ts.TensorStore:
    if not isinstance(stored, dict):
        return ts.array(stored)
    # A lost chunk would otherwise read as zeros.
    return ts.open(stored | {"fill_missing_data_reads": False}, read=True).result()


def _unreadable(name: str, error: ValueError, folder: Path) -> InputError:
    return InputError(f"tensor {name} is missing or damaged ({brief(error)})", folder)
