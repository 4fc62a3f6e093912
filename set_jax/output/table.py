"""Grids for people to read in a terminal.

A row for each step and a column for each entity; or, where the columns do not fit, each step
followed by what changes in it. Lines are laid out here, as Rich's tables are slow on long grids.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from set_jax.output import cells
from set_jax.output.cells import Cell, Event
from set_jax.output.summary import Move, summarise
from set_jax.procedure import ABSENT, UNKNOWN, Grid, Track

_SIGNS = {"created": "+", "moved": "→", "destroyed": "✕", "used": "•"}
_UNSURE = "~"
_STYLES = {"created": "green", "moved": "cyan", "destroyed": "red", "used": "none", None: "dim"}
_START = "(start)"
_ROWS_PER_HEADER = 40

# In terminal cells. Longer text wraps within its column.
_MIN_CONSOLE_WIDTH = 56
_MIN_STEP_WIDTH = 24
_MAX_ENTITY_WIDTH = 20
_GAP = 2


class _Field(NamedTuple):
    text: str
    style: str = "none"


# Fields side by side, and the width of each.
_Row = tuple[Sequence[_Field], Sequence[int]]
_BLANK: _Row = ((_Field(""),), (1,))


def write(grids: Iterable[Grid], file: TextIO) -> None:
    console = Console(file=file, force_jupyter=False)
    console.width = width = max(console.width, _MIN_CONSOLE_WIDTH)
    legend: dict[str, str] = {}
    for grid in map(cells.with_short_names, grids):
        title: _Row = ([_field(grid.procedure.id, "bold")], [width])
        for part in ([title], _step_rows(grid, width), _summary_rows(grid, width)):
            segments = (segment for row in part for segment in _segments(console, row))
            if console.color_system:
                console.print(Segments(segments), crop=False)
            else:  # Rich would write the same, more slowly.
                file.write("".join(segment.text for segment in segments))
        console.print()
        legend = _legend(grid)
    for line in filter(None, (list(legend)[:-3], list(legend)[-3:])):
        console.print(Text("  ".join(f"{sign} {legend[sign]}" for sign in line), "dim"))


def _legend(grid: Grid) -> dict[str, str]:
    if cells.follows_existence(grid):
        changes = {_SIGNS[change]: change for change in ("created", "moved", "destroyed")}
    else:
        changes = {_SIGNS["moved"]: "moved", _SIGNS["used"]: "takes part"}
    unsure = f"under {cells.LOW_CONFIDENCE:.0%} sure"
    return {**changes, UNKNOWN: "place unknown", ABSENT: cells.absence(grid), _UNSURE: unsure}


def _step_rows(grid: Grid, width: int) -> Iterator[_Row]:
    steps = [
        [_Field(str(number or ""), "dim"), _field(text)]
        for number, text in enumerate([_START, *grid.procedure.steps])
    ]
    number_width = len(str(len(grid.procedure.steps)))
    text_width = room = width - number_width - _GAP
    longest_step = max(_width(text.text) for _, text in steps)
    columns, widths = [], []
    for track in grid.tracks:
        columns.append(_column(grid, track))
        widths.append(min(max(_width(field.text) for field in columns[-1]), _MAX_ENTITY_WIDTH))
        room -= _GAP + widths[-1]
        if room < min(longest_step, _MIN_STEP_WIDTH):
            return _list_rows(grid, steps, [number_width, text_width])
    header = [_Field(""), _Field("Step", "bold")]
    rows = [[*step, *fields] for step, *fields in zip([header, *steps], *columns, strict=True)]
    return _grid_rows(rows[0], rows[1:], [number_width, min(room, longest_step), *widths])


def _column(grid: Grid, track: Track) -> list[_Field]:
    return [_field(track.name, "bold"), *map(_cell_field, cells.cells(grid, track))]


def _grid_rows(header: list[_Field], rows: list[list[_Field]], widths: list[int]) -> Iterator[_Row]:
    rule = "─" * (sum(widths) + _GAP * (len(widths) - 1))
    for number, row in enumerate(rows):
        if number % _ROWS_PER_HEADER == 0:
            if number:
                yield _BLANK
            yield header, widths
            yield [_Field(rule, "dim")], [len(rule)]
        yield row, widths


def _list_rows(grid: Grid, steps: list[list[_Field]], widths: list[int]) -> Iterator[_Row]:
    number_width, text_width = widths
    event_widths = [number_width, 1, text_width - 1 - _GAP]
    events_by_step = cells.events(grid)
    if absent := [track.name for track in grid.tracks if track.locations[0] == ABSENT]:
        events_by_step[0].append(Event(None, ABSENT, False, absent))
    for step, events in zip(steps, events_by_step, strict=True):
        yield step, widths
        for event in events:
            style = _STYLES[event.change]
            sign = _Field(_SIGNS.get(event.change or "", ""), style)
            yield [_Field(""), sign, _field(_sentence(grid, event), style)], event_widths


def _sentence(grid: Grid, event: Event) -> str:
    names = ", ".join(event.entities)
    if event.change is None and event.location == ABSENT:
        return f"{names}: {cells.absence(grid)}"
    place = "" if event.change == "destroyed" else event.location
    return f"{names} {cells.VERBS[event.change]} {place} {_UNSURE if event.is_unsure else ''}"


def _summary_rows(grid: Grid, width: int) -> Iterator[_Row]:
    summary = summarise(grid)
    answers = {"Inputs": [", ".join(summary.inputs)]}
    if cells.follows_existence(grid):
        answers["Outputs"] = [", ".join(summary.outputs)]
        answers["Conversions"] = [
            f"{' + '.join(destroyed)} ⇒ {' + '.join(created)} (step {step}; {', '.join(places)})"
            for step, destroyed, created, places in summary.conversions
        ]
    travellers: dict[str, list[str]] = {}
    for entity, moves in groupby(summary.moves, attrgetter("entity")):
        travellers.setdefault(_route(moves), []).append(entity)
    answers["Moves"] = [f"{', '.join(names)}: {route}" for route, names in travellers.items()]
    label_width = max(map(len, answers))
    yield _BLANK
    for label, lines in answers.items():
        for index, line in enumerate(lines or [""]):
            answer = _field(line) if line else _Field("none", "dim")
            heading = _Field("" if index else label, "bold")
            yield [heading, answer], [label_width, width - label_width - _GAP]


def _route(moves: Iterable[Move]) -> str:
    """`tap → kettle (1) → mug (4)`, starting afresh where an entity reappears elsewhere."""
    legs: list[str] = []
    place = None
    for move in moves:
        if move.before != place:
            legs.append(f"; {move.before}" if legs else move.before)
        legs.append(f" → {move.after} ({move.step})")
        place = move.after
    return "".join(legs)


def _cell_field(cell: Cell) -> _Field:
    text = cell.location
    if cell.change:
        text = f"{_SIGNS[cell.change]} {'destroyed' if cell.change == 'destroyed' else text}"
    return _field(f"{text} {_UNSURE}" if cell.is_unsure else text, _STYLES[cell.change])


def _field(text: str, style: str = "none") -> _Field:
    """Users' text on one line, never read as markup or as a command to the terminal."""
    return _Field(cells.printable(" ".join(text.split())), style)


def _segments(console: Console, row: _Row) -> Iterator[Segment]:
    fields, widths = row
    wrapped = [_wrap(console, field.text, width) for field, width in zip(*row, strict=True)]
    for line in zip_longest(*wrapped, fillvalue=""):
        padding = 0
        for text, field, width in zip(line, fields, widths, strict=True):
            if text:
                yield Segment(" " * padding)
                yield Segment(text, Style.parse(field.style))
                padding = 0
            padding += width - _width(text) + _GAP
        yield Segment.line()


def _width(text: str) -> int:
    """In terminal cells, of text with no control characters."""
    return len(text) if text.isascii() else cell_len(text)


def _wrap(console: Console, text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(console, width, overflow="fold")]
