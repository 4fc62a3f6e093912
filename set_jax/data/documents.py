"""Users' documents, each read by the reader for its extension."""

import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from set_jax.data import jsonl, plain_text
from set_jax.data.lines import reporting_read_errors
from set_jax.errors import InputError
from set_jax.procedure import Procedure

_READERS: dict[str, Callable[[Path], Iterator[Procedure]]] = {
    ".jsonl": jsonl.read_procedures,
    ".txt": plain_text.read_procedures,
}


def read(path: Path | str, entities: Iterable[str] | None = None) -> Iterator[Procedure]:
    """The procedures of a file, read as they are needed. `entities` replaces the file's own."""
    path = Path(path)
    procedures = _reader_of(path)(path)
    if entities is None:
        return procedures
    if isinstance(entities, str):
        raise InputError(f"`entities` must be a list of names, such as [{entities!r}]")
    names = tuple(entities)
    return (replace(procedure, entities=names) for procedure in procedures)


def _reader_of(path: Path) -> Callable[[Path], Iterator[Procedure]]:
    with reporting_read_errors(path):
        if stat.S_ISDIR(path.stat().st_mode):
            raise InputError("is a folder; give the files in it", path)
    if reader := _READERS.get(path.suffix.lower()):
        return reader
    raise InputError(f"is not a {' or '.join(_READERS)} file", path)
