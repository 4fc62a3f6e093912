"""The answers that a location question may get: words of one step, `none` or `unknown`."""

import numpy as np
from jaxtyping import Int

from set_jax.methods.set.prompts import SPECIAL_ANSWERS
from set_jax.methods.words import Place, Word, nearest_place, split_words
from set_jax.procedure import UNKNOWN, Procedure
from set_jax.t5.vocabulary import PAD, Vocabulary

_LOCATIONS = {answer: location for location, answer in SPECIAL_ANSWERS.items()}


class Choices:
    """`table` is what `SpanTokens` reads. No answer begins or ends with punctuation."""

    def __init__(self, procedure: Procedure, vocabulary: Vocabulary) -> None:
        self._procedure = procedure
        passages = [split_words(answer) for answer in _LOCATIONS]  # These stand in step 0.
        passages += [split_words(step, number) for number, step in enumerate(procedure.steps, 1)]
        entries: list[tuple[int, bool, bool]] = []  # A token, and whether it may start and stop.
        self._words: dict[int, Word] = {}
        for words in passages:
            for word in words:
                tokens, is_edge = vocabulary.encode(word.text), not word.is_punctuation
                for index, token in enumerate(tokens, 1):
                    self._words[len(entries)] = word
                    entries.append(
                        (token, is_edge and index == 1, is_edge and index == len(tokens))
                    )
            entries.append((PAD, False, False))
        all_tokens, starts, stops = np.array(entries, np.int32).T
        to_end = stops.copy()
        for position in reversed(self._words):
            if not stops[position] and to_end[position + 1]:
                to_end[position] = to_end[position + 1] + 1
        self.table = {"tokens": all_tokens, "starts": starts.astype(bool), "to_end": to_end}

    def place(self, step: int, length: int, ends: Int[np.ndarray, " occurrence"]) -> Place:
        """What an answer about a step names, from its length and where in the table it ends."""
        if not len(ends):
            return Place(UNKNOWN)
        if (word := self._words[ends[0]]).span.step == 0:
            return Place(_LOCATIONS[word.text])
        spans = [
            self._words[end - length + 1].span._replace(end=self._words[end].span.end)
            for end in ends
        ]
        return nearest_place(self._procedure, spans, step)
