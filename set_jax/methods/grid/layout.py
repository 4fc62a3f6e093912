"""Writes a procedure with a slot for each entity after each step, as the encoder reads it."""

from collections.abc import Iterator, Sequence

import numpy as np

from set_jax.experiment import Experiment
from set_jax.methods.grid.cells import CELL_STATES
from set_jax.methods.grid.places import Places
from set_jax.methods.words import procedure_words
from set_jax.packing import SOURCE, Example
from set_jax.procedure import PROPARA, Procedure, Scheme, Track, aliases, mentions
from set_jax.t5.vocabulary import END, Vocabulary

OPENING = "where is each item after each step? at the start:"
ALIAS_SHUFFLES = 0.5
PASS_LENGTH = 448  # Entities are split among passes to stay near this many tokens.


class Layout:
    """An example's `cells` run through the steps of one entity, then of the next."""

    def __init__(
        self,
        procedure: Procedure,
        labels: Sequence[str],
        vocabulary: Vocabulary,
        experiment: Experiment,
        scheme: Scheme = PROPARA,
    ) -> None:
        self.procedure, self._vocabulary = procedure, vocabulary
        words = procedure_words(procedure)
        self._slot_end = [*vocabulary.encode("in"), vocabulary.sentinel(0)]
        steps = range(1, len(self.procedure.steps) + 1)
        self._texts = [
            vocabulary.encode(text) for text in (OPENING, *(f"step {n}:" for n in steps))
        ]
        bounds = []  # Each word's first and last token, within its step's text.
        for word in words:
            text = self._texts[word.span.step]
            before = len(text)
            text += vocabulary.encode(word.text)
            bounds.append((min(before, len(text) - 1), len(text) - 1))
        self._bounds = np.array(bounds, np.int32)
        self._word_steps = np.array([word.span.step for word in words], np.int32)
        self._passes = self._count_passes(experiment.entities_per_pass, experiment.input_length)
        self.places = Places(procedure, labels, scheme)
        self._cell_states = CELL_STATES[scheme]

    def passes(
        self, tracks: Sequence[Track] = (), random: np.random.Generator | None = None
    ) -> Iterator[Example]:
        """With gold tracks, they can be trained on. `random` shuffles entities and aliases."""
        names, order = list(self.procedure.entities), np.arange(len(self.procedure.entities))
        if random:
            random.shuffle(order)
            for index in np.flatnonzero(random.random(len(names)) < ALIAS_SHUFFLES):
                names[index] = ";".join(random.permutation(aliases(names[index])))
        for indices in np.array_split(order, self._passes) if names else ():
            group: list[int] = indices.tolist()
            yield self._example([names[i] for i in group], [tracks[i] for i in group if tracks])

    def _count_passes(self, most_entities: int | None, limit: int) -> int:
        """The fewest equal passes that fit, however entities and aliases are shuffled."""
        if not self.procedure.entities:
            return 0
        text = sum(map(len, self._texts)) + 1
        costs = sorted(map(self._slot_tokens_at_most, self.procedure.entities), reverse=True)
        if text + costs[0] > limit:
            raise self.procedure.error(
                f"is too long for the model: with one entity it has {text + costs[0]:,} tokens, "
                f"and INPUT_LENGTH is {limit}"
            )
        room = min(max(PASS_LENGTH, text * 3 // 2), limit) - text
        size = max(int((np.cumsum(costs[:most_entities]) <= room).sum()), 1)
        return -(-len(costs) // size)

    def _example(self, entities: Sequence[str], tracks: Sequence[Track]) -> Example:
        tokens: list[int] = []
        text_starts, sentinels = [], np.zeros((len(entities), len(self._texts)), np.int32)
        for step, text in enumerate(self._texts):
            text_starts.append(len(tokens))
            tokens += text
            for index, entity in enumerate(entities):
                tokens += self._vocabulary.encode(self._name(entity, step)) + self._slot_end
                sentinels[index, step] = len(tokens) - 1
        cells = {
            # The sentinel, and the last token of the name before it.
            "positions": sentinels.reshape(-1, 1) - np.array([0, len(self._slot_end)], np.int32),
            "steps": np.tile(np.arange(len(self._texts), dtype=np.int32), len(entities)),
        }
        if tracks:
            numbers = [self.places.number(place) for track in tracks for place in track.locations]
            cells["places"] = np.array(numbers, np.int32)
            cells["states"] = np.array(
                [s for track in tracks for s in self._cell_states.of(track)], np.int32
            )
        words = {
            "positions": self._bounds + np.array(text_starts, np.int32)[self._word_steps, None],
            "steps": self._word_steps,
            "places": self.places.run_numbers,
        }
        source = {"tokens": np.array([*tokens, END], np.int32)}
        identity = f"{self.procedure.id}/{','.join(entities)}"
        return Example(identity, {SOURCE: source, "words": words, "cells": cells})

    def _name(self, entity: str, step: int) -> str:
        """All of its aliases at the start; then the one that the step uses, or else the first."""
        names = aliases(entity.lower())
        if step == 0:
            return " or ".join(names)
        used = [name for name in names if mentions(self.procedure.steps[step - 1], name)]
        return max(used, key=len, default=names[0])

    def _slot_tokens_at_most(self, entity: str) -> int:
        encode = self._vocabulary.encode
        longest = max(len(encode(name)) for name in aliases(entity.lower()))
        names = len(encode(self._name(entity, 0))) + longest * len(self.procedure.steps)
        return names + len(self._slot_end) * len(self._texts)
