"""What the HTML page draws: each entity's stays, and the words of the steps that name them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from set_jax.output.cells import Cell, cells
from set_jax.procedure import ABSENT, UNKNOWN, Grid, Span, Track

COLOURS = 8  # As many as report.css has.


@dataclass
class Stay:
    """An entity in one place from step `first` to step `last`; step 0 is the start."""

    arrival: Cell
    first: int
    last: int
    span: Span | None


class Words(NamedTuple):
    """A stretch of a step, with the entities whose location it names, if any."""

    text: str
    location: str = ""
    entities: tuple[str, ...] = ()


def stays(grid: Grid, track: Track) -> list[Stay]:
    found: list[Stay] = []
    for step, cell in enumerate(cells(grid, track)):
        if found and cell.change != "moved" and cell.location == found[-1].arrival.location:
            found[-1].last = step
        else:
            found.append(Stay(cell, step, step, track.spans[step] if track.spans else None))
    return found


def colours(*grids: Grid) -> dict[str, int]:
    """A colour for each place. They are dealt in order, so places near in time differ."""
    dealt: dict[str, int] = {}
    found = {}
    tracks = [track.locations for grid in grids for track in grid.tracks]
    for locations in zip(*tracks, strict=True):
        for location in locations:
            if location not in found and location not in (ABSENT, UNKNOWN):
                found[location] = dealt.setdefault(location.casefold(), len(dealt) % COLOURS)
    return found


def highlighted_steps(grid: Grid) -> list[list[Words]]:
    named: list[dict[Span, Words]] = [{} for _ in grid.procedure.steps]
    for track in grid.tracks:
        for span, location in dict(zip(track.spans or (), track.locations, strict=False)).items():
            if span:
                words = named[span.step - 1].get(span, Words("", location))
                named[span.step - 1][span] = words._replace(entities=(*words.entities, track.name))
    return [list(_cut(*step)) for step in zip(grid.procedure.steps, named, strict=True)]


def _cut(text: str, named: dict[Span, Words]) -> Iterator[Words]:
    """Cuts at every span's edges. Where spans overlap, the shortest gives the colour."""
    covering: dict[int, Words] = {}
    for span in sorted(named, key=lambda span: span.start - span.end):
        covering |= dict.fromkeys(range(span.start, span.end), named[span])
    edges = sorted({0, len(text), *(edge for span in named for edge in (span.start, span.end))})
    for start, end in pairwise(edges):
        yield covering.get(start, Words(""))._replace(text=text[start:end])
