"""Opens T5's weights by name, whichever format they are in."""

from functools import cached_property
from pathlib import Path

from set_jax.errors import InputError
from set_jax.t5 import hf_checkpoint, hub, own_checkpoint, t5x_arrays, vocabulary
from set_jax.t5.checkpoint import Checkpoint
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params
from set_jax.t5.t5x_checkpoint import T5xCheckpoint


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
        if any((path / n).is_file() for n in (hf_checkpoint.WEIGHTS, hf_checkpoint.SHARD_INDEX)):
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
        if Path(self.name).is_dir() or not isinstance(self.checkpoint, hf_checkpoint.HfCheckpoint):
            return None
        revision = hub.file(self.name, hf_checkpoint.CONFIG).parent.name
        return f"{self.name.partition('@')[0]}@{revision}"

    def vocabulary(self) -> vocabulary.Vocabulary:
        if path := self.checkpoint.vocabulary_file():
            return vocabulary.Vocabulary(path)
        if isinstance(self.checkpoint, hf_checkpoint.HfCheckpoint):
            raise hub.missing(self.name, vocabulary.FILE_NAME)
        raise InputError(f"has no vocabulary; put its {vocabulary.FILE_NAME} there", self.name)

    def architecture(self) -> Architecture:
        return self.checkpoint.architecture()

    def params(self, shapes: Params | None = None) -> Params:
        """Reads all of the network, or the parameters in `shapes`, in the types given there."""
        return self.checkpoint.params(shapes)
