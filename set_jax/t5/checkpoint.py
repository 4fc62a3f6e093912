"""What the formats of T5's weights have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError
from safetensors.numpy import save_file

from set_jax.errors import InputError
from set_jax.t5.config import Architecture
from set_jax.t5.network import T5, Params

Key = tuple[str, ...]  # A parameter's path in `Params`.


class Checkpoint(ABC):
    """One stored T5 network."""

    @abstractmethod
    def architecture(self) -> Architecture: ...

    @abstractmethod
    def vocabulary_file(self) -> Path | None: ...

    @abstractmethod
    def tensor(self, key: Key, layer: int, shape: tuple[int, ...]) -> np.ndarray:
        """One layer of a parameter, laid out as our network has it, with its shape checked."""

    def params(self, shapes: Params | None = None) -> Params:
        """Reads all of the network, or the parameters in `shapes`, in the types given there."""
        wanted = flatten_dict(shapes or shapes_of(self.architecture()))
        params = unflatten_dict({k: np.empty(like.shape, like.dtype) for k, like in wanted.items()})
        for key, layer, tensor in unstacked(params):
            tensor[...] = self.tensor(key, layer, tensor.shape)
        return params


def shapes_of(architecture: Architecture) -> Params:
    return jax.eval_shape(T5(architecture).random_params, jax.random.key(0))


def unstacked(params: Params) -> Iterator[tuple[Key, int, np.ndarray]]:
    """A view of each layer of each parameter. One outside the layers counts as layer 0."""
    for key, value in flatten_dict(params).items():
        for layer, tensor in enumerate(np.asarray(value) if "layers" in key else [value]):
            yield key, layer, np.asarray(tensor)


def save_tensors(tensors: dict[str, np.ndarray], path: Path, **metadata: str) -> None:
    # Safetensors writes an array's memory as it lies, whatever its strides.
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    try:
        save_file(contiguous, path, metadata or None)
    except SafetensorError as error:
        raise OSError(error) from error
    path.chmod(path.parent.stat().st_mode & 0o666)  # Safetensors ignores the umask.


def lacks(name: str, source: Path | str) -> InputError:
    return InputError(f"the checkpoint lacks the tensor {name}", source)


def damaged(error: Exception, source: Path) -> InputError:
    return InputError(f"the checkpoint is damaged ({brief(error)})", source)


def brief(error: Exception) -> str:
    """Without the pages of context that TensorStore appends."""
    return str(error).partition(" [")[0].partition("\n")[0] or type(error).__name__


def check_shape(name: str, actual: tuple[int, ...], shape: tuple[int, ...], source: Path) -> None:
    if actual != shape:
        raise InputError(f"tensor {name} has shape {actual}, not {shape}", source)
