"""Opens T5's weights by name, whichever format they are in."""

from functools import cached_property
from pathlib import Path

from set_jax.errors import InputError
from set_jax.t5 import hf_checkpoint, hub, own_checkpoint, t5x_arrays, vocabulary
from set_jax.t5.checkpoint import Checkpoint
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params
from set_jax.t5.t5x_checkpoint import T5xCheckpoint

HF_FILES = *hf_checkpoint.WEIGHT_FILES, hf_checkpoint.CONFIG


class Pretrained:
    """A T5 network, named by `owner/model` with an optional `@revision`, or by a folder.

    The folder is a Hugging Face model, a T5X checkpoint or `MODEL_DIR`, or in set-jax's format.
    `FOLDER/PART` picks one network of a trained model.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def checkpoint(self) -> Checkpoint:
        path = Path(self.name)
        if _has_hf_files(path, hf_checkpoint.WEIGHT_FILES):
            return hf_checkpoint.HfCheckpoint(self.name)
        if manifest := own_checkpoint.find(path):
            return own_checkpoint.OwnCheckpoint(manifest)
        if t5x_arrays.find(path) or any(path.glob("checkpoint_*")):
            return T5xCheckpoint(path)
        if "/" in self.name and (manifest := own_checkpoint.find(path.parent)):
            return own_checkpoint.OwnCheckpoint(manifest, path.name)
        return hf_checkpoint.HfCheckpoint(self.name)

    def pinned_name(self) -> str | None:
        """The hub name with the exact revision in use; None for a folder."""
        if Path(self.name).is_dir() or not self._is_hf():
            return None
        revision = hub.file(self.name, hf_checkpoint.CONFIG).parent.name
        return f"{self.name.partition('@')[0]}@{revision}"

    def vocabulary(self) -> vocabulary.Vocabulary:
        if path := self.checkpoint.vocabulary_file():
            return vocabulary.Vocabulary(path)
        if self._is_hf():
            raise hub.missing(self.name, vocabulary.FILE_NAME)
        raise InputError(f"has no vocabulary; put its {vocabulary.FILE_NAME} there", self.name)

    def architecture(self) -> Architecture:
        path = Path(self.name)
        if path.is_dir() and self._is_hf() and not _has_hf_files(path):
            inner = [p for p in sorted(path.glob("*/")) if _has_hf_files(p) or t5x_arrays.find(p)]
            hint = f"; name {' or '.join(map(str, inner[:3]))}" if inner else ""
            raise InputError(f"is no Hugging Face, T5X or set-jax checkpoint{hint}", path)
        return self.checkpoint.architecture()

    def params(self, shapes: Params | None = None) -> Params:
        """Reads all of the network, or the parameters in `shapes`, in the types given there."""
        return self.checkpoint.params(shapes)

    def _is_hf(self) -> bool:
        return isinstance(self.checkpoint, hf_checkpoint.HfCheckpoint)


def _has_hf_files(folder: Path, names: tuple[str, ...] = HF_FILES) -> bool:
    return any((folder / name).is_file() for name in names)
