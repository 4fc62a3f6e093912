"""The file in which a folder lists the checksums of its other files."""

import hashlib
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import msgspec

from set_jax.errors import InputError

FILE_NAME = "sha256.json"
Stored = TypeVar("Stored")


def write(folder: Path) -> None:
    digests = {p.name: digest(p) for p in sorted(folder.iterdir()) if p.name != FILE_NAME}
    (folder / FILE_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(digests)))


def read(folder: Path) -> dict[str, str]:
    return read_json(folder / FILE_NAME, dict[str, str])


def read_json(path: Path, kind: type[Stored]) -> Stored:
    """One of a model's JSON files, which is damaged if it is not of that type."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"the model is damaged ({error})", path) from error


def verify(folder: Path, except_for: Container[str] = ()) -> None:
    def check(name: str, expected: str) -> None:
        path = folder / name
        try:
            if name not in except_for and digest(path) != expected:
                raise InputError("the model is damaged: this file is not as it was saved", path)
        except OSError as error:
            raise InputError(f"the model is damaged ({error})", path) from error

    digests = read(folder)
    with ThreadPoolExecutor() as threads:
        list(threads.map(check, digests, digests.values()))


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
