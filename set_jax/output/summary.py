"""A grid's inputs, outputs, conversions and moves, in its own spelling."""

from functools import cache
from typing import NamedTuple

from set_jax.output.cells import changes, follows_existence
from set_jax.procedure import ABSENT, Grid, Row
from set_jax.scoring import summary as official
from set_jax.scoring.similarity import AND


class Conversion(NamedTuple):
    step: int
    destroyed: list[str]
    created: list[str]
    locations: list[str]


class Move(NamedTuple):
    step: int
    entity: str
    before: str
    after: str


class Summary(NamedTuple):
    """Conversions are in order of step; moves in order of entity, then step."""

    inputs: list[str]
    outputs: list[str]
    conversions: list[Conversion]
    moves: list[Move]


def summarise(grid: Grid) -> Summary:
    moves = [
        Move(step, track.name, track.locations[step - 1], cell.location)
        for track in grid.tracks
        for step, cell in changes(grid, track)
        if cell.change == "moved"
    ]
    if grid.tracks and follows_existence(grid):
        return Summary(*_official_answers(grid), moves)
    used = [track.name for track in grid.tracks if any(changes(grid, track))]
    return Summary(used, [], [], moves)


def _official_answers(grid: Grid) -> tuple[list[str], list[str], list[Conversion]]:
    """The scorer gives `;`, `AND` and `null` a meaning, so it is shown numbers and not words."""
    names = grid.procedure.entities
    places = list(dict.fromkeys(place for track in grid.tracks for place in track.locations))
    code = {place: str(number) for number, place in enumerate(places)} | {ABSENT: ABSENT}

    @cache  # The scorer takes entities and steps from the keys, so like cells can share a row.
    def row(state: str, before: str, after: str) -> Row:
        return Row("", 0, "", grid.scheme.action(state), code[before], code[after])

    paragraph = {
        str(number): dict(enumerate(map(row, each.states, each.locations, each.locations[1:]), 1))
        for number, each in enumerate(grid.tracks)
    }
    answers = official.summarise(paragraph)

    def numbers(answer: str) -> list[int]:
        return sorted(map(int, answer.split(AND)))

    conversions = [
        Conversion(
            each.step,
            [names[number] for number in numbers(each.destroyed)],
            [names[number] for number in numbers(each.created)],
            [places[number] for number in numbers(each.places)],
        )
        for each in answers.conversions
    ]
    inputs = [names[int(each.name)] for each in answers.inputs]
    outputs = [names[int(each.name)] for each in answers.outputs]
    return inputs, outputs, conversions
