"""Writes grids in a named format, to a file or to standard output."""

import io
import sys
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from set_jax.errors import InputError
from set_jax.output import atomic, comparison, page, records, spreadsheet, table, tsv
from set_jax.output.atomic import open_atomically
from set_jax.procedure import Grid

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


def check_writable(path: Path, format: str | None = None) -> None:
    """Raises now what `write` would raise later. The format is by default the path's."""
    atomic.check_writable(path)
    if summary_path := _summary_path(path, format or format_of(path)):
        atomic.check_writable(summary_path)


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
    elif summary_path := _summary_path(path, format):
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


def _summary_path(path: Path, format: str) -> Path | None:
    """The user did not name this file, so it may replace only an earlier summary."""
    if format != "tsv" or path.suffix.lower() != ".tsv" or path.is_fifo():
        return None
    summary_path = path.with_suffix(".summary.csv")
    with atomic.reporting_write_errors(summary_path):
        if summary_path.is_file() and not spreadsheet.holds_summaries(summary_path):
            cause = f"would be replaced by the summary of {path.name}, and set-jax did not write it"
            raise InputError(f"{cause}; move it, or give the output another name", summary_path)
    return summary_path
