"""What the training loop, the model folder and the tracker need of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import Mesh
from jaxtyping import Array, Float, PRNGKeyArray

from set_jax.experiment import Experiment
from set_jax.packing import Batch, Example
from set_jax.procedure import Grid, Procedure
from set_jax.t5.config import Architecture, Compute
from set_jax.t5.network import T5, Params
from set_jax.t5.pretrained import Pretrained
from set_jax.t5.vocabulary import Vocabulary

Weights = Mapping[str, Params]  # By part.
Calibration = dict[str, Any]  # What a method fits besides weights, as plain JSON values.
# The sum of a batch's losses, and the count that turns that into their mean.
Loss = Callable[[Params, Batch, PRNGKeyArray], tuple[Float[Array, ""], Float[Array, ""]]]


@dataclass(frozen=True)
class Part:
    """One network to train."""

    name: str
    examples: Sequence[Example]
    loss: Loss
    dev_score: Callable[[Params], float]  # Higher is better.


class Method(ABC):
    """Turns procedures into grids. It owns its examples, its loss and its decoding."""

    def __init__(
        self, experiment: Experiment, architecture: Architecture, vocabulary: Vocabulary, mesh: Mesh
    ) -> None:
        self.experiment, self.vocabulary, self.mesh = experiment, vocabulary, mesh
        compute = Compute(experiment.dtype, experiment.dropout_rate, experiment.remat)
        self.t5 = T5(architecture, compute)

    def initial_params(self) -> Params:
        if self.experiment.random_architecture:
            return jax.jit(self.t5.random_params)(jax.random.key(self.experiment.random_seed))
        return Pretrained(self.experiment.pretrained).params()

    def for_prediction(self, weights: Weights) -> Weights:
        """Rounds the layers' kernels once, so that each batch need not."""
        return jax.tree.map(
            lambda array: array.astype(self.experiment.dtype) if array.ndim == 3 else array, weights
        )

    @abstractmethod
    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        """Refuses, before any training, an example that the model cannot take."""

    @abstractmethod
    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        """Fits the decoding, once every part is trained."""

    @abstractmethod
    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]: ...
