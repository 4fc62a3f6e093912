"""Percentile intervals from resampling whole paragraphs, whose rows are not independent."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

RESAMPLES = 2_000
LEVEL = 0.95


def intervals(
    paragraph_values: Sequence[Sequence[float]],
    statistic: Callable[[list[float]], dict[str, Any]],
    seed: int,
) -> dict[str, Any]:
    """`[low, high]` for each number in what `statistic` makes of the paragraphs' column totals."""
    values = np.asarray(paragraph_values, dtype=np.float64)
    generator = np.random.default_rng(seed)
    draws = (generator.integers(len(values), size=len(values)) for _ in range(RESAMPLES))
    return _percentiles([statistic(values[draw].sum(axis=0).tolist()) for draw in draws])


def _percentiles(samples: list[Any]) -> Any:
    if isinstance(samples[0], dict):
        return {key: _percentiles([sample[key] for sample in samples]) for key in samples[0]}
    return np.quantile(samples, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
