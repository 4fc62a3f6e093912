"""The answers that a location question may get: words of one step, a label, none or unknown."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from set_jax.methods.set.prompts import SPECIAL_ANSWERS, Prompts
from set_jax.methods.words import Place, Word, nearest_place, split_words
from set_jax.procedure import UNKNOWN, Procedure
from set_jax.t5.vocabulary import PAD, Vocabulary


class Choices:
    """`table` is what `SpanTokens` reads. No words of the text begin or end with punctuation.

    `labels` are answers that the text need not hold; each can only be given whole.
    """

    def __init__(
        self, procedure: Procedure, vocabulary: Vocabulary, labels: Sequence[str] = ()
    ) -> None:
        self._procedure = procedure
        entries: list[tuple[int, bool, bool]] = []  # A token, and whether it may start and stop.
        self._labels: dict[int, str] = {}  # By where they end.
        for label in (*SPECIAL_ANSWERS, *labels):
            tokens = vocabulary.encode(Prompts().location_target(label))
            entries += [(token, n == 1, n == len(tokens)) for n, token in enumerate(tokens, 1)]
            self._labels[len(entries) - 1] = label
            entries.append((PAD, False, False))
        self._words: dict[int, Word] = {}
        for number, step in enumerate(procedure.steps, 1):
            for word in split_words(step, number):
                tokens, is_edge = vocabulary.encode(word.text), not word.is_punctuation
                for index, token in enumerate(tokens, 1):
                    self._words[len(entries)] = word
                    entries.append(
                        (token, is_edge and index == 1, is_edge and index == len(tokens))
                    )
            entries.append((PAD, False, False))
        all_tokens, starts, stops = np.array(entries, np.int32).T
        to_end = stops.copy()
        for position in reversed(np.flatnonzero(all_tokens != PAD)):
            if not stops[position] and to_end[position + 1]:
                to_end[position] = to_end[position + 1] + 1
        self.table = {"tokens": all_tokens, "starts": starts.astype(bool), "to_end": to_end}

    def place(self, step: int, length: int, ends: Int[np.ndarray, " occurrence"]) -> Place:
        """What an answer about a step names, from its length and where in the table it ends."""
        if not len(ends):
            return Place(UNKNOWN)
        label = self._labels.get(ends[0])
        spans = [
            self._words[end - length + 1].span._replace(end=self._words[end].span.end)
            for end in ends
            if end in self._words
        ]
        if label and (label in SPECIAL_ANSWERS or not spans):
            return Place(label)
        place = nearest_place(self._procedure, spans, step)
        return place._replace(text=label or place.text)

    def find(self, step: int, answer: Sequence[int]) -> Place | None:
        """What a freely written answer names, if it is one of the choices."""
        table, last = self.table, len(answer) - 1
        ends = [
            start + last
            for start in np.flatnonzero(table["starts"] & (table["tokens"] == answer[0]))
            if table["tokens"][start : start + last + 1].tolist() == list(answer)
            and table["to_end"][start + last] == 1
        ]
        return self.place(step, len(answer), np.array(ends)) if ends else None
