"""Decoding over a chain of states."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

UNSEEN = -1e9


class Chain(NamedTuple):
    """The scores of a sequence's first state, of each transition, and of its last state."""

    start: Float[np.ndarray, " state"]
    transition: Float[np.ndarray, "state next_state"]
    end: Float[np.ndarray, " state"]

    @classmethod
    def from_sequences(cls, sequences: Iterable[Sequence[int]], states: int) -> "Chain":
        """Logs of relative frequencies, with transitions normalised for each source state."""
        start, transition, end = np.zeros(states), np.zeros((states, states)), np.zeros(states)
        for sequence in sequences:
            start[sequence[0]] += 1
            end[sequence[-1]] += 1
            for pair in pairwise(sequence):
                transition[pair] += 1
        return cls(*(_log_frequencies(counts) for counts in (start, transition, end)))

    def best_path(self, emissions: Float[np.ndarray, "step state"]) -> list[int]:
        """Viterbi. Ties go to the earliest state."""
        scores, sources = self.start + emissions[0], []
        for emission in emissions[1:]:
            options = scores[:, None] + self.transition
            sources.append(options.argmax(0))
            scores = options.max(0) + emission
        path = [int((scores + self.end).argmax())]
        for source in reversed(sources):
            path.append(int(source[path[-1]]))
        return path[::-1]

    def posteriors(
        self, emissions: Float[np.ndarray, "step state"]
    ) -> Float[np.ndarray, "step state"]:
        """The probability of each state at each step, over all paths."""
        backwards = Chain(self.end, self.transition.T, self.start)._forward(emissions[::-1])[::-1]
        return _softmax(self._forward(emissions) + backwards - emissions)

    def sample(
        self, emissions: Float[np.ndarray, "step state"], count: int, random: np.random.Generator
    ) -> Int[np.ndarray, "count step"]:
        """Draws paths in proportion to the exponential of their scores."""
        paths = np.zeros((count, len(emissions)), int)
        onward = self.end[None]
        for step, scores in reversed(list(enumerate(self._forward(emissions)))):
            bounds = _softmax(scores + onward).cumsum(-1)
            paths[:, step] = (bounds > random.random((count, 1)) * bounds[:, -1:]).argmax(-1)
            onward = self.transition.T[paths[:, step]]
        return paths

    def _forward(
        self, emissions: Float[np.ndarray, "step state"]
    ) -> Float[np.ndarray, "step state"]:
        scores = [self.start + emissions[0]]
        for emission in emissions[1:]:
            options = scores[-1][:, None] + self.transition
            peaks = options.max(0)
            scores.append(np.log(np.exp(options - peaks).sum(0)) + peaks + emission)
        return np.array(scores)


def _softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _log_frequencies(counts: np.ndarray) -> np.ndarray:
    shares = counts / counts.sum(-1, keepdims=True).clip(min=1)
    return np.log(shares, out=np.full_like(shares, UNSEEN), where=counts > 0)
