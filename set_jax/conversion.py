"""Moves a plain T5 or a trained model between the formats of Hugging Face, T5X and set-jax.

In the other two formats, a trained model is a folder for each network, and one more, `SETTINGS`,
with the rest of the model folder as it was.
"""

import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import numpy as np

from set_jax import checksums, model_folder, t5x_run
from set_jax.errors import InputError
from set_jax.new_folder import new_folder
from set_jax.t5 import hf_checkpoint, own_checkpoint, t5x_checkpoint, vocabulary
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params
from set_jax.t5.pretrained import Pretrained

Format = Literal["hf", "t5x", "set-jax"]
SETTINGS = t5x_run.EXPORTED
WRITERS: dict[Format, Callable[[Params, Architecture, Path], object]] = {
    "hf": hf_checkpoint.write,
    "t5x": t5x_checkpoint.write,
    "set-jax": own_checkpoint.write,
}


def convert(source: str, destination: Path, to: Format) -> list[str]:
    """Writes a new folder. Returns notes for the user."""
    source = str(model_folder.located(source)) if source in model_folder.SHIPPED_NAMES else source
    own, exported = (
        own_checkpoint.find(Path(source)),
        Path(source, SETTINGS, own_checkpoint.TRAINED),
    )
    with new_folder(destination) as draft:
        if own and own.name == own_checkpoint.TRAINED:
            notes = _convert_model(own, own.parent, draft, to)
        elif _is_export(exported):
            notes = _convert_model(exported, Path(source), draft, to)
        elif to == "set-jax" and (model := model_folder.trained_by_t5x(source)):
            model_folder.save(model, draft)
            notes = []
        else:
            notes = _convert_network(Pretrained(source), draft, to)
    return [*notes, f"Wrote {destination}"]


def _is_export(manifest: Path) -> bool:
    """As opposed to a whole model that happens to be in a folder of that name."""
    return manifest.is_file() and not any(manifest.parent.glob(own_checkpoint.weights_name("*")))


def _convert_network(network: Pretrained, folder: Path, to: Format) -> list[str]:
    architecture, words = network.architecture(), network.checkpoint.vocabulary_file()
    folder.mkdir(exist_ok=True)
    if words:
        vocabulary.Vocabulary(words)  # Refuses a damaged one.
        shutil.copyfile(words, folder / vocabulary.FILE_NAME)
    WRITERS[to](network.params(), architecture, folder)
    return [] if words else [f"{network.name} has no {vocabulary.FILE_NAME}, so none was written"]


def _convert_model(manifest: Path, parts_folder: Path, folder: Path, to: Format) -> list[str]:
    contents = own_checkpoint.contents(manifest)
    # Absolute, so that a lost part is not taken for `owner/model` and sought on the hub.
    networks = {part: Pretrained(str(parts_folder.absolute() / part)) for part in contents.parts}
    weight_files = {own_checkpoint.weights_name(part) for part in networks}
    settings = folder if to == "set-jax" else folder / SETTINGS
    settings.mkdir(exist_ok=True)
    checksums.verify(manifest.parent, except_for=weight_files)
    saved = checksums.read(manifest.parent)
    for name in {*saved, checksums.FILE_NAME} - weight_files:
        shutil.copyfile(manifest.parent / name, settings / Path(name).name)
    if to != "set-jax":
        return [n for part, t5 in networks.items() for n in _convert_network(t5, folder / part, to)]
    for part, network in networks.items():
        own_checkpoint.write_part(_params_for(contents.architecture, network), part, folder)
    checksums.write(folder)
    if checksums.read(folder) != saved:
        return ["The weights have changed since export; the decoding was fitted to the old ones"]
    return []


def _params_for(expected: Architecture, network: Pretrained) -> Params:
    """The network's weights, if they still fit the model that they came from."""
    found, params = network.architecture(), network.params()
    head = params.pop("head", params["embedding"])
    if not expected.tied_head:
        params["head"] = head
    if not expected.tied_head or found.tied_head or np.array_equal(head, params["embedding"]):
        found = replace(found, tied_head=expected.tied_head)
    for name, value in asdict(expected).items():
        if getattr(found, name) != value:
            cause = f"has {name} {getattr(found, name)}, but the model needs {value}"
            raise InputError(cause, network.name)
    return params
