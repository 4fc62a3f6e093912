"""Keeps an adapted model's base and its int8 kernels in the user's cache, to be mapped at once."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import platformdirs
from flax.traverse_util import flatten_dict, unflatten_dict

from set_jax.errors import InputError
from set_jax.new_folder import new_folder
from set_jax.t5.network import Params

_SEPARATOR = "."


def cached(pinned_name: str, rounding: str, read: Callable[[], Params]) -> Params:
    """What `read` gives for those exact weights. A cache that cannot be written is done without."""
    bases = platformdirs.user_cache_path("set-jax") / "bases"
    folder = bases / quote(f"{pinned_name}-{rounding}", "@")
    if folder.is_dir():
        return unflatten_dict(dict(map(_mapped, folder.glob("*.npy"))), sep=_SEPARATOR)
    params = read()
    # Another process may also have got there first.
    with suppress(InputError), new_folder(folder) as draft:
        for name, array in flatten_dict(params, sep=_SEPARATOR).items():
            with (draft / f"{name}{_SEPARATOR}{array.dtype}.npy").open("wb") as file:
                np.save(file, array)
                file.flush()
                os.fsync(file.fileno())
    return params


def _mapped(path: Path) -> tuple[str, np.ndarray]:
    name, _, dtype = path.stem.rpartition(_SEPARATOR)  # NumPy's format cannot name bfloat16.
    return name, np.asarray(np.load(path, mmap_mode="r")).view(dtype)
