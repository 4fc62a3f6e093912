"""The file in which a folder lists the checksums of its other files."""

import hashlib
from collections.abc import Container
from pathlib import Path

import msgspec

from set_jax.errors import InputError

FILE_NAME = "sha256.json"


def write(folder: Path) -> None:
    digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
    (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(digests)))


def verify(folder: Path, except_for: Container[str] = ()) -> None:
    path = folder / FILE_NAME
    try:
        for name, digest in msgspec.json.decode(path.read_bytes(), type=dict[str, str]).items():
            if name not in except_for and _digest(path := folder / name) != digest:
                raise InputError("the model is damaged: this file is not as it was saved", path)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"the model is damaged ({error})", path) from error


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
