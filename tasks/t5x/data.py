"""The data that T5X's scripts read: which tasks, and at what lengths."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Literal

import seqio
from t5x import utils

from set_jax.errors import InputError

from .. import mixtures, procedures
from . import job

_SUBSTITUTES = {"metrics": procedures.for_metrics, "scoring": procedures.for_scoring}


def fitted(
    config: utils.DatasetConfig, purpose: Literal["metrics", "scoring"] | None = None
) -> utils.DatasetConfig | None:
    """Fills in the name, the batch size and the lengths, and refuses an example that is too long.

    None if training has no such split to evaluate on.
    """
    provider = mixtures.find(job.experiment(), config.mixture_or_task_name)
    split = "validation" if config.split == "dev" else config.split
    if job.is_training() and split != "train" and split not in provider.splits:
        return None
    name = _substitute(provider, purpose) if purpose else provider.name
    return dataclasses.replace(
        config,
        mixture_or_task_name=name,
        task_feature_lengths=mixture(name, split, config.task_feature_lengths).lengths,
        split=split,
        batch_size=config.batch_size or job.experiment().batch_size,
    )


def mixture(name: str, split: str, limits: Mapping[str, int] | None = None) -> mixtures.Mixture:
    return _mixture(name, split, tuple((limits or {}).items()))


@cache
def _mixture(name: str, split: str, limits: tuple[tuple[str, int], ...]) -> mixtures.Mixture:
    """Each is measured once."""
    return mixtures.Mixture(job.experiment(), split, name, dict(limits))


def _substitute(provider: seqio.Task | seqio.Mixture, purpose: str) -> str:
    names = _SUBSTITUTES[purpose](seqio.get_subtasks(provider))
    if not names:
        raise InputError("has no task of states to score", provider.name)
    if (name := f"{provider.name}_for_{purpose}") not in seqio.MixtureRegistry.names():
        seqio.MixtureRegistry.add(name, names, default_rate=1)
    return name
