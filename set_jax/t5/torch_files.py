"""The tensors of a file that PyTorch has pickled, such as `pytorch_model.bin`."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from set_jax.errors import InputError

OLDEST_TORCH = "2.10"  # Before it, a crafted file could get past `weights_only`.
_NEEDS_TORCH = (
    f"only PyTorch {OLDEST_TORCH} or later reads this file safely; install the extra `torch`, "
    "as in `uv run --extra torch set-jax ...`"
)
_NO_ARCHIVE = (
    "is a bare pickle, as from before PyTorch 1.6, which PyTorch does not read safely; name a "
    "revision of the model that has safetensors, as in owner/model@refs/pr/1"
)


def readers(path: Path) -> dict[str, Callable[[], np.ndarray]]:
    """What reads each tensor, by name. A file that holds anything else is refused."""
    with path.open("rb") as file:
        if file.read(1) == pickle.PROTO:
            raise InputError(_NO_ARCHIVE, path)
    try:
        import torch
    except ImportError:
        raise InputError(_NEEDS_TORCH, path) from None
    if torch.__version__ < OLDEST_TORCH:  # It compares as a version, not as text.
        raise InputError(_NEEDS_TORCH, path)
    try:
        tensors = torch.load(path, "cpu", weights_only=True, mmap=True)
        if not all(map(torch.is_tensor, tensors.values())):
            raise TypeError
    except Exception as error:  # Of any type, and its text would advise loading unsafely.
        raise InputError("is damaged, or holds more than named tensors", path) from error
    return {name: partial(_widened, tensor) for name, tensor in tensors.items()}


def _widened(tensor: Any) -> np.ndarray:
    return tensor.detach().float().numpy()  # NumPy cannot take PyTorch's bfloat16.
