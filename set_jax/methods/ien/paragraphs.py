"""Readings as arrays, padded to a few shapes. Position 0 is the start, and position t is step t."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from set_jax.methods.ien.reading import Mentions, Reading

Array = Any  # On the host or on a device.


class Mentioned(NamedTuple):
    """Where the slots of one kind, entities or candidates, are mentioned."""

    is_slot: Bool[Array, "*batch slot"]
    mentions: Int[Array, "*batch mention 4"]  # Position, slot, first word and number of words.


class Paragraph(NamedTuple):
    vectors: Float[Array, "*batch word width"]
    is_verb: Bool[Array, "*batch word"]
    word_steps: Int[Array, "*batch word"]  # 0 for padding.
    is_position: Bool[Array, "*batch position"]
    entities: Mentioned
    candidates: Mentioned
    actions: Int[Array, "*batch position entity"]  # The gold ones, or zeros.
    places: Int[Array, "*batch position entity"]


class Shape(NamedTuple):
    words: int
    positions: int
    entities: int
    candidates: int
    entity_mentions: int
    candidate_mentions: int

    @classmethod
    def of(cls, paragraph: Paragraph) -> "Shape":
        kinds = paragraph.entities, paragraph.candidates
        slots, mentions = ([len(kind[field]) for kind in kinds] for field in range(2))
        return cls(len(paragraph.vectors), len(paragraph.is_position), *slots, *mentions)


def paragraph_of(
    reading: Reading, entities: Sequence[str], vectors: Float[np.ndarray, "word width"]
) -> Paragraph:
    positions = len(reading.procedure.steps) + 1
    return Paragraph(
        vectors,
        np.array(reading.verbs),
        np.array([word.span.step for word in reading.words], np.int32),
        np.ones(positions, bool),
        _mentioned([*map(reading.entity_mentions, entities)]),
        _mentioned(reading.candidates),
        *np.zeros((2, positions, len(entities)), np.int32),
    )


def stack(paragraphs: Sequence[Paragraph], shape: Shape, rows: int) -> Paragraph:
    """Pads with zeros, and with empty rows."""
    words, cells = (shape.words,), (shape.positions, shape.entities)
    entities = (shape.entities,), (shape.entity_mentions,)
    candidates = (shape.candidates,), (shape.candidate_mentions,)
    sizes = iter([words, words, words, cells[:1], *entities, *candidates, cells, cells])

    def padded(*arrays: np.ndarray) -> np.ndarray:
        leading = next(sizes)
        batch = np.zeros((rows, *leading, *arrays[0].shape[len(leading) :]), arrays[0].dtype)
        for row, array in zip(batch, arrays, strict=False):
            row[tuple(map(slice, array.shape))] = array
        return batch

    return jax.tree.map(padded, *paragraphs)


def classes(
    shapes: Sequence[Shape], cost: Callable[[Shape], float], most: int
) -> list[tuple[Shape, list[int]]]:
    """Groups of indices, each with the shape that holds them, that keep padding cheap.

    Each round makes the cut, of any group along any axis, that saves the most.
    """
    sizes = np.array(shapes)

    def bound(group: Any) -> Shape:
        return Shape(*sizes[group].max(0).tolist())

    def total(*groups: np.ndarray) -> float:
        return sum(len(group) * cost(bound(group)) for group in groups)

    groups = [np.arange(len(sizes))]
    while len(groups) < most:
        cuts = [
            (number, group[column <= limit], group[column > limit])
            for number, group in enumerate(groups)
            for column in sizes[group].T
            for limit in np.unique(column)[:-1]
        ]
        if not cuts:
            break
        number, *halves = min(cuts, key=lambda cut: total(*cut[1:]) - total(groups[cut[0]]))
        groups[number : number + 1] = halves
    return [(bound(group), group.tolist()) for group in groups]


def _mentioned(slots: Sequence[Mentions]) -> Mentioned:
    rows = [
        (step, slot, words.start, len(words))
        for slot, mentions in enumerate(slots)
        for step, words in mentions.items()
    ]
    return Mentioned(np.ones(len(slots), bool), np.array(rows or [(0, 0, 0, 0)], np.int32))
