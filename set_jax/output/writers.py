"""Writes grids in a named format, to a file or to standard output."""

import io
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

from set_jax.data import jsonl
from set_jax.errors import InputError
from set_jax.output import table, tsv
from set_jax.output.atomic import check_writable, open_atomically
from set_jax.procedure import Grid

__all__ = ["FORMATS", "check_writable", "checked_format", "format_of", "write"]

_WRITERS: dict[str, Callable[[Iterable[Grid], TextIO], None]] = {
    "table": table.write,
    "jsonl": jsonl.write,
    "tsv": tsv.write,
}
_EXTENSIONS = {".jsonl": "jsonl", ".tsv": "tsv"}

FORMATS = tuple(_WRITERS)


def format_of(path: Path) -> str:
    if format := _EXTENSIONS.get(path.suffix.lower()):
        return format
    raise InputError(f"names no output format; end it in {' or '.join(_EXTENSIONS)}", path)


def checked_format(format: str) -> str:
    if format.lower() not in _WRITERS:
        raise InputError(f"there is no format {format!r}; use one of {', '.join(FORMATS)}")
    return format.lower()


def write(grids: Iterable[Grid], format: str, path: Path | None) -> None:
    """Writes each grid as it comes, in UTF-8: to `path` atomically, or else to standard output."""
    format = checked_format(format)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        _WRITERS[format](grids, sys.stdout)
        sys.stdout.flush()
    else:
        with open_atomically(path) as file:
            _WRITERS[format](grids, file)
