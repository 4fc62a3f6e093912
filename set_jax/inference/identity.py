"""What makes two runs the same job: contents, so that inputs and models may be moved or copied."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from set_jax.data.readers.base import Document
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
    from set_jax.model_folder import fingerprint

    telling = {name: repr(value) for name, value in settings.items() if name not in _MESH_SETTINGS}
    return {"model": fingerprint(model), "set of --gin settings": telling}


def _input_digest(documents: Iterable[Document]) -> str:
    digest = hashlib.sha256()
    for document in documents:
        for each in filter(None, (document, document.answers)):
            digest.update(repr((each.name, each.format, each.digest())).encode())
    return digest.hexdigest()
