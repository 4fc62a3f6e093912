"""Reads a procedure longer than a model's training ones in overlapping windows, and joins them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from set_jax.errors import InputError
from set_jax.methods.mentions import may_name
from set_jax.methods.words import Place
from set_jax.packing import cut
from set_jax.procedure import ABSENT, PROPARA, UNKNOWN, Grid, Procedure, Scheme, Span, Track

Predict = Callable[[Sequence[Procedure]], list[Grid]]
TOGETHER = 64  # Windows that are packed together.


class Reach(NamedTuple):
    """The most that a model reads at once."""

    steps: int = 10
    characters: int = 400  # In one step.

    @classmethod
    def of(cls, procedures: Sequence[Procedure]) -> "Reach":
        sizes = [(len(each.steps), max(map(len, each.steps))) for each in procedures]
        return cls(*map(max, zip(cls(), *sizes, strict=True)))


class _Cell(NamedTuple):
    state: str
    place: Place
    confidence: float


def track(
    predict: Predict, scheme: Scheme, reach: Reach, procedures: Sequence[Procedure]
) -> list[Grid]:
    """A procedure within reach is read whole. Windows shrink until their tokens fit the model."""
    plans = [_Plan(procedure, reach) for procedure in procedures]
    windows = [window.procedure for plan in plans for window in plan.windows]
    try:
        grids = iter([grid for group in cut(windows, TOGETHER) for grid in predict(group)])
    except InputError:
        if half := len(procedures) // 2:
            halves = procedures[:half], procedures[half:]
            return [grid for each in halves for grid in track(predict, scheme, reach, each)]
        if not (steps := min(reach.steps, len(plans[0].pieces)) * 2 // 3):
            raise
        return track(predict, scheme, reach._replace(steps=steps), procedures)
    return [plan.join([next(grids) for _ in plan.windows], scheme) for plan in plans]


def pieces(procedure: Procedure, characters: int) -> Iterator[Span]:
    """The steps, with each long one cut after a sentence, or else a word, or else anywhere."""
    rest = rf"\S.{{0,{characters - 2}}}"
    piece = re.compile(rf"{rest}.?\Z|{rest}[.!?;](?=\s)|{rest}\S(?=\s)|{rest}.?", re.DOTALL)
    for number, step in enumerate(procedure.steps, 1):
        if len(step) <= characters:
            yield Span(number, 0, len(step))
        else:
            yield from (Span(number, *match.span()) for match in piece.finditer(step))


class _Window(NamedTuple):
    procedure: Procedure
    entities: Sequence[int]
    first: int  # The index of its first piece.
    core: range  # The pieces that it answers for. The others are context.


class _Plan:
    """A procedure's windows. Each asks only about the entities that it names."""

    def __init__(self, procedure: Procedure, reach: Reach) -> None:
        self.procedure, self.pieces = procedure, list(pieces(procedure, reach.characters))
        texts = tuple(procedure.steps[step - 1][start:end] for step, start, end in self.pieces)
        if texts == procedure.steps and len(texts) <= reach.steps:
            self.windows = [
                _Window(procedure, range(len(procedure.entities)), 0, range(len(texts)))
            ]
            return
        self._named = may_name(texts, procedure.entities)
        asked = self._named.copy()
        asked[~asked.any(axis=1), 0] = True
        self.windows = []
        for first, core in _cores(len(texts), reach.steps):
            read = slice(first, first + reach.steps)
            if entities := np.flatnonzero(asked[:, read].any(axis=1)).tolist():
                names = tuple(procedure.entities[index] for index in entities)
                window = replace(procedure, steps=texts[read], entities=names)
                self.windows.append(_Window(window, entities, first, core))

    def join(self, grids: Sequence[Grid], scheme: Scheme) -> Grid:
        if self.windows[0].procedure is self.procedure:
            return grids[0]
        readings: list[list[tuple[_Window, Track]]] = [[] for _ in self.procedure.entities]
        for window, grid in zip(self.windows, grids, strict=True):
            for entity, own in zip(window.entities, grid.tracks, strict=True):
                readings[entity].append((window, own))
        tracks = [
            self._track(name, self._cells(own, named, scheme), scheme)
            for name, own, named in zip(self.procedure.entities, readings, self._named, strict=True)
        ]
        if grids[0].tracks[0].confidences is None:
            tracks = [replace(each, confidences=None) for each in tracks]
        attention = tuple(
            each._replace(step=self.pieces[piece].step)
            for window, grid in zip(self.windows, grids, strict=True)
            for each in grid.attention
            if (piece := window.first + each.step - 1) in window.core
        )
        return Grid(self.procedure, tuple(tracks), scheme, attention)

    def _cells(
        self, readings: Sequence[tuple[_Window, Track]], named: np.ndarray, scheme: Scheme
    ) -> list[_Cell]:
        """The start, then a cell for each piece. A place is carried until a window changes it."""
        idle = next(state for state in scheme.states if state not in scheme.events)
        cells: list[_Cell] = []
        for window, own in readings:
            for piece in window.core:
                step = piece - window.first
                state, confidence = (
                    own.states[step],
                    own.confidences[step] if own.confidences else 1,
                )
                before, after = (self._place(window, own, at) for at in (step, step + 1))
                cells = cells or [_Cell(idle, before, confidence)]
                cells += [cells[-1]._replace(state=idle)] * (piece + 1 - len(cells))
                here = cells[-1].place
                if before.text == after.text:
                    is_news = here.text == ABSENT and named[piece]
                else:
                    # A window that begins late may take a first mention for a creation.
                    is_echo = (before.text, after.text) == (ABSENT, UNKNOWN) and here.text != ABSENT
                    is_news = not is_echo and after.text.lower() != here.text.lower()
                cells.append(_Cell(state, after if is_news else here, confidence))
        return cells + [cells[-1]._replace(state=idle)] * (len(self.pieces) + 1 - len(cells))

    def _place(self, window: _Window, own: Track, step: int) -> Place:
        if span := own.spans and own.spans[step]:
            piece = self.pieces[window.first + span.step - 1]
            span = Span(piece.step, piece.start + span.start, piece.start + span.end)
        return Place(own.locations[step], span or None)

    def _track(self, name: str, cells: Sequence[_Cell], scheme: Scheme) -> Track:
        places, states, confidences = [cells[0].place], [], []
        pairs = zip(self.pieces, cells[1:], strict=True)
        for _, group in groupby(pairs, lambda pair: pair[0].step):
            own = [cell for _, cell in group]
            places.append(own[-1].place)
            states.append(max((cell.state for cell in own), key=scheme.events.__contains__))
            confidences.append(min(cell.confidence for cell in own))
        locations, spans = zip(*places, strict=True)
        shown = PROPARA.states_of(locations) if scheme == PROPARA else tuple(states)
        return Track(name, shown, locations, tuple(confidences), spans)


def _cores(count: int, size: int) -> Iterator[tuple[int, range]]:
    """Each window's first piece and its core. The cores tile the pieces."""
    context, start = size // 5, 0
    while start < count:
        first = max(min(start - context, count - size), 0)
        stop = count if first + size >= count else first + size - context
        yield first, range(start, start := stop)
