"""Grids for people to read in a terminal: a row for each step, a column for each entity."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from set_jax.procedure import ABSENT, UNKNOWN, Grid, Track

_LEGEND = f"+ created   → moved   {UNKNOWN} place unknown   {ABSENT} does not exist"
_CHANGES = {
    "create": ("+ {}", "green"),
    "move": ("→ {}", "cyan"),
    "destroy": ("destroyed", "red"),
}

# In terminal cells. Longer text wraps within its column.
_MIN_CONSOLE_WIDTH = 56
_MIN_STEP_WIDTH = 26
_MAX_ENTITY_WIDTH = 20
_GAP = 3

# Control characters, and those that reorder a line of text.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Column(NamedTuple):
    header: Text
    cells: list[Text]
    width: int


def write(grids: Iterable[Grid], file: TextIO) -> None:
    console = Console(file=file, force_jupyter=False)
    console.width = max(console.width, _MIN_CONSOLE_WIDTH)
    for grid in grids:
        console.print(_plain(grid.procedure.id, "bold"))
        for table in _tables(grid, console.width):
            console.print(table)
            console.print()
    console.print(Text(_LEGEND, "dim"))


def _tables(grid: Grid, width: int) -> Iterator[Table]:
    """As many tables as it takes to fit all entities into `width`; each repeats the steps."""
    steps = ["(start)", *grid.procedure.steps]
    numbers = _column("", [Text(str(number or "")) for number in range(len(steps))])
    room = width - numbers.width - _GAP
    entities = [_column(track.name, _cells(track)) for track in grid.tracks]
    for group in _groups(entities, room - _MIN_STEP_WIDTH):
        texts = _column("Step", [_plain(step) for step in steps], room - _width_of(group))
        yield _table([numbers, texts, *group])


def _groups(columns: list[_Column], room: int) -> list[list[_Column]]:
    groups: list[list[_Column]] = [[]]
    for column in columns:
        if _width_of([*groups[-1], column]) > room:
            groups.append([])
        groups[-1].append(column)
    return groups


def _width_of(columns: list[_Column]) -> int:
    return sum(_GAP + column.width for column in columns)


def _table(columns: list[_Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(column.header, width=column.width, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    return table


def _column(name: str, cells: list[Text], max_width: int = _MAX_ENTITY_WIDTH) -> _Column:
    header = _plain(name)
    return _Column(header, cells, min(max(text.cell_len for text in (header, *cells)), max_width))


def _cells(track: Track) -> list[Text]:
    cells = [_plain(track.locations[0])]
    for state, location in zip(track.states, track.locations[1:], strict=True):
        template, style = _CHANGES.get(state, ("{}", "dim"))
        cells.append(_plain(template.format(location), style))
    return cells


def _plain(text: str, style: str = "") -> Text:
    """Users' text on one line, never read as markup, with control characters spelt out."""
    one_line = " ".join(text.split())
    return Text(_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], one_line), style)
