"""Where the steps name each entity."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from set_jax.data import plurals
from set_jax.methods.words import Word, procedure_words, split_words, stems
from set_jax.procedure import aliases

UNNAMED, LAST_WORD, WHOLE_NAME = range(3)


class Mentions(NamedTuple):
    """One entity's fullest, then first, mention in each step. Step 0, the start, has none."""

    fullness: Int[np.ndarray, " cell"]  # UNNAMED, LAST_WORD or WHOLE_NAME.
    words: Int[np.ndarray, " cell"]  # The index of the mention's last word.

    def next_steps(self) -> Int[np.ndarray, " cell"]:
        """The next step that names the entity, or 0 if none does."""
        named = np.flatnonzero(self.fullness)
        return np.append(named, 0)[np.searchsorted(named, np.arange(len(self.words)), "right")]

    def cues(self) -> Float[np.ndarray, "cell cue"]:
        """What a network is told outright, since it is slow to learn it from few procedures."""
        named, steps = self.fullness != UNNAMED, np.arange(len(self.words))
        return np.stack(
            [
                self.fullness == LAST_WORD,
                self.fullness == WHOLE_NAME,
                named.cumsum() > named,  # Earlier.
                self.next_steps() > 0,
                np.roll(named, 1) & (steps > 0),
                np.roll(named, -1),
                steps == 0,
                steps == steps[-1],
            ],
            axis=1,
            dtype=np.float32,
        )


def find_mentions(words: Sequence[Word], steps: int, entities: Sequence[str]) -> list[Mentions]:
    """Names match whatever their inflection or case. If "tea bag" is one, it mentions no tea."""
    text, occurrences = stems(words), defaultdict(list)
    for index, stem in enumerate(text):
        occurrences[stem].append(index)
    matches: list[list[tuple[int, int]]] = [[] for _ in entities]  # A last word, and the fullness.
    modifiers = set[int]()
    for entity, own in zip(entities, matches, strict=True):
        for name in (stems(split_words(alias)) for alias in aliases(entity)):
            for index in occurrences[name[-1]]:
                first = max(index + 1 - len(name), 0)
                is_whole = text[first : index + 1] == name
                own.append((index, WHOLE_NAME if is_whole else LAST_WORD))
                if is_whole and words[first].span.step == words[index].span.step:
                    modifiers.update(range(first, index))
    found = [Mentions(*np.zeros((2, steps + 1), np.int32)) for _ in entities]
    for own, (fullness, last_words) in zip(matches, found, strict=True):
        for index, level in sorted(own):
            step = words[index].span.step
            if level > fullness[step] and index not in modifiers:
                fullness[step], last_words[step] = level, index
    return found


def may_name(steps: Sequence[str], entities: Sequence[str]) -> Bool[np.ndarray, "entity step"]:
    """Also counts irregular plurals, other forms of accents, and scripts that have no spaces."""
    steps = [_folded(step) for step in steps]
    entities = [
        ";".join(form for name in aliases(_folded(entity)) for form in plurals.forms(name))
        for entity in entities
    ]
    found = find_mentions(procedure_words(steps), len(steps), entities)
    named = np.array([own.fullness[1:] != UNNAMED for own in found])
    for row, entity in zip(named, entities, strict=True):
        for name in filter(lambda name: not re.search("[a-z0-9]", name), aliases(entity)):
            row |= [name in step for step in steps]
    return named


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower())
