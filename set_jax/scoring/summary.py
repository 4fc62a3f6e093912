"""Answers the four document-level questions from one paragraph's rows."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from set_jax.procedure import Row
from set_jax.scoring.common import NULL, UNK, Paragraph, evaluator_word, last_step
from set_jax.scoring.similarity import AND, OR, location_similarity, name_similarity


class Participant(NamedTuple):
    """An input or an output of the process."""

    name: str

    def similarity(self, other: "Participant") -> float:
        return name_similarity(self.name, other.name)


class Conversion(NamedTuple):
    destroyed: str
    created: str
    places: str
    step: int

    def similarity(self, other: "Conversion") -> float:
        if self.step != other.step:
            return 0.0
        return (
            location_similarity(self.places, other.places)
            + name_similarity(self.destroyed, other.destroyed)
            + name_similarity(self.created, other.created)
        ) / 3


class Move(NamedTuple):
    name: str
    before: str
    after: str
    step: int

    def similarity(self, other: "Move") -> float:
        if self.step != other.step:
            return 0.0
        return (
            name_similarity(self.name, other.name)
            + location_similarity(self.before, other.before)
            + location_similarity(self.after, other.after)
        ) / 3


class Summary(NamedTuple):
    inputs: list[Participant]
    outputs: list[Participant]
    conversions: list[Conversion]
    moves: list[Move]


class _Change(NamedTuple):
    """A participant coming into or going out of existence."""

    name: str
    place: str


class History:
    """What one participant's T actions and T+1 locations show. They may contradict each other."""

    def __init__(self, name: str, actions: list[str], locations: list[str]) -> None:
        self.name, self.is_input, self.is_output = name, _is_input(actions), _is_output(actions)
        self.moves: list[Move] = []
        self.created: dict[int, _Change] = {}  # By step.
        self.destroyed: dict[int, _Change] = {}
        for step, (before, after) in enumerate(pairwise(locations), 1):
            if actions[step - 1] == "MOVE" or NULL != before != after != NULL:
                self.moves.append(Move(name, before, after, step))
            if before == NULL != after:
                self.created[step] = _Change(name, after)
            elif after == NULL != before:
                self.destroyed[step] = _Change(name, before)


def summarise(paragraph: Paragraph) -> Summary:
    steps = last_step(paragraph)
    return of_histories([_history(name, rows, steps) for name, rows in paragraph.items()], steps)


def of_histories(histories: list[History], steps: int) -> Summary:
    return Summary(
        inputs=[Participant(each.name) for each in histories if each.is_input],
        outputs=[Participant(each.name) for each in histories if each.is_output],
        conversions=list(_conversions(histories, steps)),
        moves=[move for history in histories for move in history.moves],
    )


def _history(participant: str, rows: dict[int, Row], steps: int) -> History:
    actions, locations = ["NONE"] * steps, [UNK] * (steps + 1)
    for step, row in rows.items():
        actions[step - 1], locations[step] = row.action, evaluator_word(row.after)
    if 1 in rows:  # The evaluator ignores every other row's `before`.
        locations[0] = evaluator_word(rows[1].before)
    name = OR.join(alias.strip() for alias in participant.split(";"))
    return History(name, actions, locations)


def _is_input(actions: list[str]) -> bool:
    return _occurs(actions, "DESTROY", not_after={"CREATE"}, not_before={"CREATE", "MOVE"})


def _is_output(actions: list[str]) -> bool:
    return _occurs(actions, "CREATE", not_after={"DESTROY", "MOVE"}, not_before={"DESTROY"})


def _occurs(actions: list[str], wanted: str, not_after: set[str], not_before: set[str]) -> bool:
    return any(
        not_after.isdisjoint(actions[:index]) and not_before.isdisjoint(actions[index + 1 :])
        for index, action in enumerate(actions)
        if action == wanted
    )


def _conversions(histories: list[History], steps: int) -> Iterator[Conversion]:
    created: dict[int, list[_Change]] = defaultdict(list)
    destroyed: dict[int, list[_Change]] = defaultdict(list)
    for history in histories:
        for own, by_step in ((history.created, created), (history.destroyed, destroyed)):
            for step, change in own.items():
                by_step[step].append(change)

    for step in sorted({*created, *destroyed}):
        lost, gained = destroyed[step], created[step]
        lost_names, gained_names = _names(lost), _names(gained)
        # A conversion may span two steps, though officially never the last two.
        if step <= steps - 2:
            if lost and not gained and not destroyed[step + 1]:
                gained = created[step + 1]
                gained_names = sorted(set(_names(gained)) - set(lost_names))
            elif gained and not lost and not created[step + 1]:
                lost = destroyed[step + 1]
                lost_names = sorted(set(_names(lost)) - set(gained_names))
        if lost_names and gained_names:
            places = sorted({change.place for change in lost + gained})
            yield Conversion(AND.join(lost_names), AND.join(gained_names), AND.join(places), step)


def _names(changes: list[_Change]) -> list[str]:
    return [change.name for change in changes]
