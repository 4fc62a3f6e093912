"""CSV for spreadsheets: one table, whose `kind` column tells the grid from its summary."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from set_jax.data.jsonl import CONFIDENCE_DIGITS
from set_jax.output.summary import summarise
from set_jax.procedure import ABSENT, Grid

_SUMMARY_COLUMNS = ("id", "kind", "step", "entity", "before", "after", "becomes")
_COLUMNS = (*_SUMMARY_COLUMNS, "state", "confidence", "text")

# Without it, Excel reads UTF-8 in the computer's legacy encoding.
_BYTE_ORDER_MARK = "\ufeff"
# What can open a formula, also in full width, or after blanks that an import may trim.
_FORMULA = re.compile(r"[\t\r\n]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")

_Rows = Callable[[Grid], Iterator[dict[str, Any]]]


def write(grids: Iterable[Grid], file: TextIO) -> None:
    for _ in _written(grids, file, _COLUMNS, _state_rows, _summary_rows):
        pass


def with_summaries_written(grids: Iterable[Grid], file: TextIO) -> Iterator[Grid]:
    """Passes the grids on to another writer, leaving a table of only their summaries in `file`."""
    return _written(grids, file, _SUMMARY_COLUMNS, _summary_rows)


def holds_summaries(path: Path) -> bool:
    """Whether a file begins just as ours do. One saved by a spreadsheet has lost its quotes."""
    header = _header(_SUMMARY_COLUMNS).encode()
    with path.open("rb") as file:
        return file.read(len(header) + 1) in (header, header + b'"')


def _header(columns: tuple[str, ...]) -> str:
    return _BYTE_ORDER_MARK + ",".join(columns) + "\r\n"


def _written(
    grids: Iterable[Grid], file: TextIO, columns: tuple[str, ...], *parts: _Rows
) -> Iterator[Grid]:
    writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
    file.write(_header(columns))
    for grid in grids:
        for rows in parts:
            for row in rows(grid):
                row["id"] = grid.procedure.id
                writer.writerow({column: _inert(value) for column, value in row.items()})
        yield grid


def _state_rows(grid: Grid) -> Iterator[dict[str, Any]]:
    for track in grid.tracks:
        for index, text in enumerate(grid.procedure.steps):
            row = {
                "kind": "state",
                "step": index + 1,
                "entity": track.name,
                "before": track.locations[index],
                "after": track.locations[index + 1],
                "state": track.states[index],
                "text": text,
            }
            if track.confidences:
                row["confidence"] = round(float(track.confidences[index]), CONFIDENCE_DIGITS)
            yield row


def _summary_rows(grid: Grid) -> Iterator[dict[str, Any]]:
    summary = summarise(grid)
    yield from ({"kind": "input", "entity": name} for name in summary.inputs)
    yield from ({"kind": "output", "entity": name} for name in summary.outputs)
    for conversion in summary.conversions:
        yield {
            "kind": "conversion",
            "step": conversion.step,
            "entity": " + ".join(conversion.destroyed),
            "after": " + ".join(conversion.locations),
            "becomes": " + ".join(conversion.created),
        }
    yield from ({"kind": "move", **move._asdict()} for move in summary.moves)


def _inert(value: Any) -> Any:
    """A leading apostrophe makes a spreadsheet take the rest as text. A lone dash is text."""
    is_formula = isinstance(value, str) and value != ABSENT and _FORMULA.match(value)
    return f"'{value}" if is_formula else value
