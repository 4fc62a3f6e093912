"""What a grid says in each step, in the terms that people are shown under any label scheme."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Grid, Track, aliases

LOW_CONFIDENCE = 0.5

# How each change reads between an entity and its place.
VERBS = {
    "created": "created at",
    "moved": "to",
    "destroyed": "destroyed",
    "used": "used at",
    None: "at",
}

_CHANGES = {"CREATE": "created", "MOVE": "moved", "DESTROY": "destroyed", "EXIST": "used"}

# Control characters other than tabs and line feeds, and those that reorder a line of text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Cell(NamedTuple):
    """An entity after a step. `change` is a key of `VERBS`: None if nothing happens to it."""

    change: str | None
    location: str
    confidence: float | None = None

    @property
    def is_unsure(self) -> bool:
        return self.confidence is not None and self.confidence < LOW_CONFIDENCE


class Event(NamedTuple):
    """The entities to which the same thing happens in one step."""

    change: str | None
    location: str
    is_unsure: bool
    entities: list[str]


def cells(grid: Grid, track: Track) -> Iterator[Cell]:
    """The start, and then each step."""
    return starmap(Cell, _fields(grid, track))


def changes(grid: Grid, track: Track) -> Iterator[tuple[int, Cell]]:
    """The steps in which something happens to the entity, with their cells."""
    return ((step, Cell(*fields)) for step, fields in enumerate(_fields(grid, track)) if fields[0])


def _fields(grid: Grid, track: Track) -> Iterator[tuple[str | None, str, float | None]]:
    yield None, track.locations[0], None
    change_of = {state: _CHANGES.get(action) for state, action in grid.scheme.actions.items()}
    confidences = track.confidences or (None,) * len(track.states)
    steps = zip(track.states, pairwise(track.locations), confidences, strict=True)
    for state, (before, after), confidence in steps:
        change = change_of[state]
        if change == "used" and before != after and (before, after) != (ABSENT, UNKNOWN):
            change = "moved"
        yield change, after, confidence


def events(grid: Grid) -> list[list[Event]]:
    """Where the entities that exist start, and then what changes in each step."""
    steps: list[dict[tuple[str | None, str, bool], list[str]]] = [
        {} for _ in range(len(grid.procedure.steps) + 1)
    ]
    for track in grid.tracks:
        if track.locations[0] != ABSENT:
            steps[0].setdefault((None, track.locations[0], False), []).append(track.name)
        for step, cell in changes(grid, track):
            key = (cell.change, cell.location, cell.is_unsure)
            steps[step].setdefault(key, []).append(track.name)
    return [[Event(*key, names) for key, names in step.items()] for step in steps]


def follows_existence(grid: Grid) -> bool:
    """Whether entities are created and destroyed, or only take part in steps and move."""
    return grid.scheme == PROPARA


def absence(grid: Grid) -> str:
    """What `-` means."""
    return "does not exist" if follows_existence(grid) else "not used yet"


def printable(text: str) -> str:
    """Users' text with its control characters spelt out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def with_short_names(grid: Grid) -> Grid:
    """Each entity goes by its first alias, unless another would too."""
    firsts = [own[0] if (own := aliases(name))[1:] else name for name in grid.procedure.entities]
    uses, pairs = Counter(firsts), zip(firsts, grid.procedure.entities, strict=True)
    names = tuple(first if uses[first] == 1 else name for first, name in pairs)
    if names == grid.procedure.entities:
        return grid
    tracks = tuple(replace(each, name=name) for each, name in zip(grid.tracks, names, strict=True))
    return replace(grid, procedure=replace(grid.procedure, entities=names), tracks=tracks)
