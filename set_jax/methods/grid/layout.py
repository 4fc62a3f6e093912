"""Writes a procedure with a slot for each entity after each step, as the encoder reads it."""

from collections.abc import Iterator, Sequence

import numpy as np

from set_jax.experiment import Experiment
from set_jax.methods.cells import CELL_STATES
from set_jax.methods.grid.places import Places
from set_jax.methods.mentions import Mentions, find_mentions
from set_jax.packing import SOURCE, Example
from set_jax.procedure import PROPARA, Procedure, Scheme, Track, aliases, mentions
from set_jax.t5.vocabulary import END, PAD, Vocabulary

OPENING = "at the start:"
ALIAS_SHUFFLES = 0.5
NO_TOKEN = -1
NAME_TOKENS = 4  # A slot holds this many of the last tokens of its name.
PASS_LENGTH = 256  # Entities are split among passes to stay near this many tokens.


class Layout:
    """An example's `cells` run through the steps of one entity, then of the next.

    A slot is one position of the source: a sentinel, which says how fully the step names the
    entity, with `names` to be added to it. A cell's `positions` are those of its slot, of the name
    that introduces it, and of its mention in that step and in the next that has one.
    """

    def __init__(
        self,
        procedure: Procedure,
        labels: Sequence[str],
        vocabulary: Vocabulary,
        experiment: Experiment,
        scheme: Scheme = PROPARA,
    ) -> None:
        self.procedure, self._vocabulary = procedure, vocabulary
        self.places = Places(procedure, labels, scheme)
        words = self.places.words
        self._link = vocabulary.encode("in")
        self._mentions = find_mentions(words, len(procedure.steps), procedure.entities)
        steps = range(1, len(self.procedure.steps) + 1)
        self._texts = [
            [*vocabulary.phrase(text)] for text in (OPENING, *(f"step {n}:" for n in steps))
        ]
        bounds = []  # Each word's first and last token, within its step's text.
        for word in words:
            text = self._texts[word.span.step]
            before = len(text)
            text += vocabulary.phrase(word.text)
            bounds.append((min(before, len(text) - 1), len(text) - 1))
        self._bounds = np.array(bounds, np.int32)
        self._word_steps = np.array([word.span.step for word in words], np.int32)
        self._passes = self._count_passes(experiment.entities_per_pass, experiment.input_length)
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
            yield self._example(
                [names[i] for i in group],
                [self._mentions[i] for i in group],
                [tracks[i] for i in group if tracks],
            )

    def _count_passes(self, most_entities: int | None, limit: int) -> int:
        """The fewest equal passes that fit, however entities and aliases are shuffled."""
        if not self.procedure.entities:
            return 0
        text = sum(map(len, self._texts)) + 1
        costs = sorted(map(self._cost, self.procedure.entities), reverse=True)
        if text + costs[0] > limit:
            raise self.procedure.error(
                f"is too long for the model: with one entity it has {text + costs[0]:,} tokens, "
                f"and INPUT_LENGTH is {limit}"
            )
        room = min(max(PASS_LENGTH, text * 3 // 2), limit) - text
        size = max(int((np.cumsum(costs[:most_entities]) <= room).sum()), 1)
        return -(-len(costs) // size)

    def _example(
        self, entities: Sequence[str], found: Sequence[Mentions], tracks: Sequence[Track]
    ) -> Example:
        tokens: list[int] = []
        text_starts, slots = [], np.zeros((len(entities), len(self._texts)), np.int32)
        for step, text in enumerate(self._texts):
            text_starts.append(len(tokens))
            tokens += text
            for index, entity in enumerate(entities):
                tokens += () if step else self._introduction(entity)
                slots[index, step] = len(tokens)
                tokens.append(self._vocabulary.sentinel(found[index].fullness[step]))
        bounds = self._bounds + np.array(text_starts, np.int32)[self._word_steps, None]
        names, positions = np.full((len(tokens) + 1, NAME_TOKENS), PAD, np.int32), []
        for entity, own_slots, own in zip(entities, slots, found, strict=True):
            for step, slot in enumerate(own_slots[1:], 1):
                name = self._vocabulary.phrase(self._name(entity, step))[-NAME_TOKENS:]
                names[slot, : len(name)] = name
            introduced = np.full_like(own_slots, own_slots[0] - len(self._link) - 1)
            mention = np.where(own.fullness, bounds[own.words, 1], NO_TOKEN)
            positions.append(np.c_[own_slots, introduced, mention, mention[own.next_steps()]])
        cells = {
            "positions": np.concatenate(positions, dtype=np.int32),
            "cues": np.concatenate([own.cues() for own in found]),
            "steps": np.tile(np.arange(len(self._texts), dtype=np.int32), len(entities)),
        }
        if tracks:
            numbers = [self.places.number(place) for track in tracks for place in track.locations]
            cells["places"] = np.array(numbers, np.int32)
            cells["states"] = np.array(
                [s for track in tracks for s in self._cell_states.of(track)], np.int32
            )
        words = {
            "positions": bounds,
            "steps": self._word_steps,
            "places": self.places.run_numbers,
        }
        source = {"tokens": np.array([*tokens, END], np.int32), "names": names}
        identity = f"{self.procedure.id}/{','.join(entities)}"
        return Example(identity, {SOURCE: source, "words": words, "cells": cells})

    def _introduction(self, entity: str) -> list[int]:
        return self._vocabulary.encode(" or ".join(aliases(entity.lower()))) + self._link

    def _name(self, entity: str, step: int) -> str:
        """The alias that the step uses, or else the first."""
        names = aliases(entity.lower())
        used = [name for name in names if mentions(self.procedure.steps[step - 1], name)]
        return max(used, key=len, default=names[0])

    def _cost(self, entity: str) -> int:
        return len(self._introduction(entity)) + len(self._texts)
