"""Writes grids in a named format, to a file or to standard output."""

import io
import sys
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from set_jax.errors import InputError
from set_jax.output import comparison, page, records, spreadsheet, table, tsv
from set_jax.output.atomic import check_writable, open_atomically
from set_jax.procedure import Grid

__all__ = ["FORMATS", "check_writable", "checked_format", "format_of", "write", "write_evaluation"]

_WRITERS: dict[str, Callable[[Iterable[Grid], TextIO], None]] = {
    "table": table.write,
    "jsonl": records.write,
    "tsv": tsv.write,
    "csv": spreadsheet.write,
    "html": page.write,
}
_EXTENSIONS = {".jsonl": "jsonl", ".tsv": "tsv", ".csv": "csv", ".html": "html"}

FORMATS = tuple(_WRITERS)


def format_of(path: Path) -> str:
    if format := _EXTENSIONS.get(path.suffix.lower()):
        return format
    *others, last = _EXTENSIONS
    raise InputError(f"names no output format; end it in {', '.join(others)} or {last}", path)


def checked_format(format: str) -> str:
    if format.lower() not in _WRITERS:
        raise InputError(f"there is no format {format!r}; use one of {', '.join(FORMATS)}")
    return format.lower()


def write(grids: Iterable[Grid], format: str, path: Path | None) -> None:
    """Writes each grid as it comes, in UTF-8: to `path` atomically, or else to standard output.

    Six-column rows have no room for a summary, so that of `NAME.tsv` goes to `NAME.summary.csv`.
    """
    format = checked_format(format)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        grids = iter(grids)
        first = list(islice(grids, 1))  # Input that is refused at once leaves no header behind.
        _WRITERS[format](chain(first, grids), sys.stdout)
        sys.stdout.flush()
    elif format == "tsv" and path.suffix.lower() == ".tsv" and not path.is_fifo():
        summary_path = path.with_suffix(".summary.csv")
        with open_atomically(summary_path) as summaries, open_atomically(path) as file:
            tsv.write(spreadsheet.with_summaries_written(grids, summaries), file)
    else:
        with open_atomically(path) as file:
            _WRITERS[format](grids, file)


def write_evaluation(gold: Iterable[Grid], predicted: Iterable[Grid], path: Path) -> None:
    """Writes predictions in the format that `path` names. An HTML page shows gold beside them."""
    if (format := format_of(path)) == "html":
        with open_atomically(path) as file:
            comparison.write(gold, predicted, file)
    else:
        write(predicted, format, path)
