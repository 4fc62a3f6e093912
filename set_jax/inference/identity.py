"""What makes two runs the same job: contents, so that inputs and models may be moved or copied."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from set_jax.data.readers.base import Document
from set_jax.errors import InputError
from set_jax.inference import parts

# They spread the same computation over other devices.
_MESH_SETTINGS = ("FSDP_SHARDS", "TENSOR_SHARDS")


def of_corpus(
    documents: Iterable[Document], records: int, entities: tuple[str, ...] | None, shards: int
) -> dict[str, Any]:
    """Each key is a phrase for the message that refuses another job."""
    return {
        "input": [_input_digest(documents), records],
        "list of --entities": entities and list(entities),
        "number of shards": shards,
        "size of parts": [parts.FIRST_SIZE, parts.LAST_SIZE, parts.PARTS_OF_A_SIZE],
    }


def of_model(model: str | Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    telling = {name: repr(value) for name, value in settings.items() if name not in _MESH_SETTINGS}
    return {"model": _model_digest(model), "set of --gin settings": telling}


def _input_digest(documents: Iterable[Document]) -> str:
    digest = hashlib.sha256()
    for document in documents:
        for each in filter(None, (document, document.answers)):
            digest.update(repr((each.name, each.format, each.digest())).encode())
    return digest.hexdigest()


def _model_digest(model: str | Path) -> str:
    """Of the model's own checksums, which loading it verifies."""
    from set_jax.model_folder import DIGESTS, IN_RUN, SHIPPED

    folder = SHIPPED / model if model == "default" else Path(model)
    for path in (folder / IN_RUN / DIGESTS, folder / DIGESTS):
        if path.is_file():
            return hashlib.sha256(path.read_bytes()).hexdigest()
    raise InputError(f"not a model folder or a finished run: it has no {DIGESTS}", folder)
