"""Where the steps name each entity."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from set_jax.methods.words import Word, split_words, stems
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
    """Names match whatever their inflection or case."""
    text, occurrences = stems(words), defaultdict(list)
    for index, stem in enumerate(text):
        occurrences[stem].append(index)
    found = [Mentions(*np.zeros((2, steps + 1), np.int32)) for _ in entities]
    for entity, (fullness, last_words) in zip(entities, found, strict=True):
        names = [stems(split_words(alias)) for alias in aliases(entity)]
        for index, name in sorted((i, each) for each in names for i in occurrences[each[-1]]):
            is_whole = text[max(index + 1 - len(name), 0) : index + 1] == name
            step, level = words[index].span.step, WHOLE_NAME if is_whole else LAST_WORD
            if level > fullness[step]:
                fullness[step], last_words[step] = level, index
    return found
