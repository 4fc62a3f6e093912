"""T5 networks in set-jax's own format: the parts of a trained model, or a plain T5."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from flax.traverse_util import flatten_dict
from safetensors import SafetensorError, safe_open

from set_jax import checksums
from set_jax.errors import InputError
from set_jax.t5 import vocabulary
from set_jax.t5.checkpoint import Checkpoint, Key, check_shape, damaged, lacks, save_tensors
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params

TRAINED, PLAIN = "model.json", "t5.json"
PLAIN_PART = "t5"
FORMAT_VERSION = 1


class Contents(msgspec.Struct):
    """All of a plain T5's manifest, and the beginning of a trained model's."""

    format_version: int
    architecture: Architecture
    parts: Annotated[list[str], msgspec.Meta(min_length=1)]


def find(folder: Path) -> Path | None:
    """The manifest of a plain T5, of a model folder, or of the model in a run."""
    paths = folder / PLAIN, folder / TRAINED, folder / "model" / TRAINED
    return next((path for path in paths if path.is_file()), None)


def contents(manifest: Path) -> Contents:
    try:
        stored = msgspec.json.decode(manifest.read_bytes(), type=Contents)
    except (OSError, msgspec.DecodeError) as error:
        raise damaged(error, manifest) from error
    if stored.format_version > FORMAT_VERSION:
        raise InputError(f"format version {stored.format_version} needs a newer set-jax", manifest)
    return stored


def weights_name(part: str) -> str:
    return f"{part}.safetensors"


def write_part(params: Params, part: str, folder: Path) -> None:
    save_tensors(flatten_dict(params, sep="/"), folder / weights_name(part))


def write(params: Params, architecture: Architecture, folder: Path) -> None:
    """Completes a folder, which may already hold a vocabulary, as a plain T5."""
    write_part(params, PLAIN_PART, folder)
    manifest = msgspec.json.encode(Contents(FORMAT_VERSION, architecture, [PLAIN_PART]))
    (folder / PLAIN).write_bytes(msgspec.json.format(manifest))
    checksums.write(folder)


class OwnCheckpoint(Checkpoint):
    """The part may be left out if there is only one, or if only the vocabulary is wanted."""

    def __init__(self, manifest: Path, part: str | None = None) -> None:
        self.folder, self._manifest, self._part = manifest.parent, manifest, part

    def vocabulary_file(self) -> Path | None:
        path = self.folder / vocabulary.FILE_NAME
        return path if path.is_file() else None

    def architecture(self) -> Architecture:
        _check_whole(self._file)
        return contents(self._manifest).architecture

    def tensor(self, key: Key, layer: int, shape: tuple[int, ...]) -> np.ndarray:
        name = "/".join(key)
        with safe_open(self._file, "numpy") as tensors:
            if name not in tensors.keys():  # noqa: SIM118 - not a dictionary
                raise lacks(name, self._file)
            tensor = tensors.get_slice(name)[layer] if "layers" in key else tensors.get_tensor(name)
        check_shape(name, tensor.shape, shape, self._file)
        return tensor

    @cached_property
    def _file(self) -> Path:
        parts = contents(self._manifest).parts
        part = self._part or parts[0]
        if part not in parts or (not self._part and len(parts) > 1):
            _check_whole(self.folder / weights_name(parts[0]))  # Else no choice would help.
            choices = " or ".join(str(self.folder / each) for each in parts)
            raise InputError(f"name one of this model's networks: {choices}", self.folder)
        checksums.verify(self.folder, {weights_name(other) for other in parts if other != part})
        return self.folder / weights_name(part)


def _check_whole(path: Path) -> None:
    try:
        with safe_open(path, "numpy") as tensors:
            names = tensors.keys()
    except (OSError, SafetensorError) as error:
        raise damaged(error, path) from error
    if not any(name.startswith("decoder/") for name in names):
        raise InputError(
            "is no whole T5: it has heads of its own in place of a decoder, so it can be neither "
            "converted nor used as PRETRAINED",
            path.parent,
        )
