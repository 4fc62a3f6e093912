"""Turns a method's own probabilities into how often its cells were right on dev."""

from collections.abc import Sequence
from dataclasses import replace
from operator import eq
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from set_jax.methods.words import Stems, location_stems
from set_jax.procedure import Grid, Track

EXTREME = 1e-6
PRIOR = 1.0  # The weight that keeps a scaling fitted on few cells near the identity.


class Scaling(NamedTuple):
    """A line through the log-odds (Platt, 1999)."""

    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def fit(cls, gold: Sequence[Grid], predicted: Sequence[Grid]) -> "Scaling":
        from scipy.optimize import minimize

        confidences, right = outcomes(gold, predicted)
        odds = _log_odds(confidences)

        def loss(line: np.ndarray) -> float:
            logits = line[0] * odds + line[1]
            misfit = np.logaddexp(0, logits).sum() - logits @ right
            return misfit + PRIOR * np.square(line - cls()).sum()

        return cls(*minimize(loss, cls(), bounds=[(0, None), (None, None)]).x.round(4).tolist())

    def apply(self, grid: Grid) -> Grid:
        def scaled(confidences: Sequence[float] | None) -> tuple[float, ...] | None:
            if confidences is None:
                return None
            logits = self.slope * _log_odds(np.array(confidences)) + self.offset
            return tuple((1 / (1 + np.exp(-logits))).tolist())

        tracks = (replace(each, confidences=scaled(each.confidences)) for each in grid.tracks)
        return replace(grid, tracks=tuple(tracks))


def outcomes(
    gold: Sequence[Grid], predicted: Sequence[Grid]
) -> tuple[Float[np.ndarray, " cell"], Bool[np.ndarray, " cell"]]:
    """Each cell's confidence, and whether its state and its location are both right."""
    confidences: list[float] = []
    right: list[bool] = []
    for true_grid, grid in zip(gold, predicted, strict=True):
        for true, own in zip(true_grid.tracks, grid.tracks, strict=True):
            if own.confidences:
                confidences += own.confidences
                right += map(eq, _cells(true), _cells(own))
    return np.array(confidences), np.array(right, bool)


def _cells(track: Track) -> list[tuple[str, Stems]]:
    return [*zip(track.states, map(location_stems, track.locations[1:]), strict=True)]


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(EXTREME, 1 - EXTREME)
    return np.log(clipped / (1 - clipped))
