"""Answers the four document-level questions from one paragraph's rows."""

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


class _History(NamedTuple):
    """One participant's T actions and T+1 locations, which may contradict each other."""

    name: str
    actions: list[str]
    locations: list[str]


class _Change(NamedTuple):
    """A participant coming into or going out of existence."""

    name: str
    place: str


def summarise(paragraph: Paragraph) -> Summary:
    steps = last_step(paragraph)
    histories = [_history(participant, rows, steps) for participant, rows in paragraph.items()]
    return Summary(
        inputs=[Participant(each.name) for each in histories if _is_input(each.actions)],
        outputs=[Participant(each.name) for each in histories if _is_output(each.actions)],
        conversions=list(_conversions(histories, steps)),
        moves=[move for history in histories for move in _moves(history)],
    )


def _history(participant: str, rows: dict[int, Row], steps: int) -> _History:
    actions, locations = ["NONE"] * steps, [UNK] * (steps + 1)
    for step, row in rows.items():
        actions[step - 1], locations[step] = row.action, evaluator_word(row.after)
    if 1 in rows:  # The evaluator ignores every other row's `before`.
        locations[0] = evaluator_word(rows[1].before)
    name = OR.join(alias.strip() for alias in participant.split(";"))
    return _History(name, actions, locations)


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


def _moves(history: _History) -> Iterator[Move]:
    for step, (before, after) in enumerate(pairwise(history.locations), 1):
        if history.actions[step - 1] == "MOVE" or NULL != before != after != NULL:
            yield Move(history.name, before, after, step)


def _conversions(histories: list[_History], steps: int) -> Iterator[Conversion]:
    created: list[list[_Change]] = [[] for _ in range(steps + 1)]
    destroyed: list[list[_Change]] = [[] for _ in range(steps + 1)]
    for history in histories:
        for step, (before, after) in enumerate(pairwise(history.locations), 1):
            if before == NULL != after:
                created[step].append(_Change(history.name, after))
            elif after == NULL != before:
                destroyed[step].append(_Change(history.name, before))

    for step in range(1, steps + 1):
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
