"""The mean and the spread of the scores of several runs."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

METRICS = ("document", "sentence", "sentence_koala", "recipes", "recipes_named")


def over_seeds(reports: Mapping[int, dict[str, Any]]) -> dict[str, Any]:
    """A report's metrics as means, with their standard deviations and each seed's own report."""
    shared = [key for key in METRICS if all(key in each for each in reports.values())]
    metrics = [{key: each[key] for key in shared} for each in reports.values()]
    spread = _combined(stdev, metrics) if len(metrics) > 1 else None
    return _combined(fmean, metrics) | {"spread": spread, "seeds": dict(reports)}


def _combined(statistic: Callable[[Sequence[float]], float], values: Sequence[Any]) -> Any:
    if not isinstance(values[0], dict):
        return round(statistic(values), 4)
    keys = [key for key in values[0] if key != "counts"]
    return {key: _combined(statistic, [each[key] for each in values]) for key in keys}
