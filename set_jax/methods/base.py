"""What the training loop, the model folder and the tracker need of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
from jax.sharding import Mesh
from jaxtyping import Array, Float, PRNGKeyArray

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.packing import Batch, Example
from set_jax.procedure import PROPARA, Grid, Procedure, Scheme
from set_jax.t5 import int8
from set_jax.t5.config import Architecture, Compute
from set_jax.t5.network import T5, Params
from set_jax.t5.pretrained import Pretrained
from set_jax.t5.vocabulary import Vocabulary

Weights = Mapping[str, Params]  # By part.
Calibration = dict[str, Any]  # What a method fits besides weights, as plain JSON values.
# The sum of a batch's losses, and the count that turns that into their mean.
Loss = Callable[[Params, Batch, PRNGKeyArray], tuple[Float[Array, ""], Float[Array, ""]]]


class BatchOrder(Protocol):
    steps_per_epoch: int

    def alike(self, steps: Sequence[int]) -> Sequence[Any]:
        """The batches of the first of these updates, and of those after it with the same shape."""


@dataclass(frozen=True)
class Part:
    """One network to train."""

    name: str
    versions: Sequence[Sequence[Example]]  # Of the training set, all one size; an epoch takes one.
    initial: Params  # On the host.
    loss: Loss  # Of the trained and the frozen parameters together.
    dev_score: Callable[[Params], float]  # Of the trained parameters. Higher is better.
    frozen: Params
    seed: int
    # In place of packed `versions`, by the multiple that a batch's rows must come in.
    batches: Callable[[int], BatchOrder] | None = None
    # The name and the figure under which a dev score is logged.
    shown_score: Callable[[float], tuple[str, float]] = lambda score: ("dev_score", score)


class Method(ABC):
    """Turns procedures into grids. It owns its examples, its loss and its decoding."""

    def __init__(
        self,
        experiment: Experiment,
        architecture: Architecture,
        vocabulary: Vocabulary,
        mesh: Mesh,
        scheme: Scheme = PROPARA,
    ) -> None:
        self.experiment, self.vocabulary, self.mesh = experiment, vocabulary, mesh
        self.scheme = scheme
        if experiment.decoding not in (known := ("best", *self.decodings)):
            cause = f"DECODING cannot be {experiment.decoding!r} under the {scheme.name!r} scheme"
            raise InputError(f"{cause}: use one of {', '.join(map(repr, known))}")
        compute = Compute(experiment.dtype, experiment.dropout_rate, experiment.remat)
        self.t5 = T5(architecture, compute)

    @property
    def decodings(self) -> Sequence[str]:
        """The values of DECODING, besides 'best', that suit the scheme."""
        return (self.experiment.decoding,)

    @property
    def adapts_base(self) -> bool:
        """Whether T5's embedding and encoder stay frozen, so that a model need only name them."""
        return bool(self.experiment.adapter_rank)

    @property
    def predicts_in_int8(self) -> bool:
        """A base without adapters only gives word vectors, which must stay as they were learnt."""
        settings = self.experiment
        has_layers = bool(settings.adapter_rank) or not self.adapts_base
        return settings.int8 and settings.dtype == "bfloat16" and has_layers and int8.is_faster()

    def initial_params(self, names: Sequence[str] = (), dtype: str = "float32") -> Params:
        """T5's weights, or those named, on the host, with the layers' kernels in `dtype`."""
        key = jax.random.key(self.experiment.random_seed)
        shapes = jax.eval_shape(self.t5.random_params, key)
        if self.experiment.random_architecture:
            params = jax.device_get(jax.jit(self.t5.random_params)(key))
            return {name: params[name] for name in names or shapes}
        wanted = jax.tree.map(
            lambda like: like.update(dtype=dtype) if like.ndim == 3 else like,
            {name: shapes[name] for name in names or shapes},
        )
        return Pretrained(self.experiment.pretrained).params(wanted)

    def rounded(self, params: Params) -> Params:
        """Rounds the layers' kernels once, so that each batch need not."""
        dtype = self.experiment.dtype
        return jax.tree.map(lambda a: a.astype(dtype, copy=False) if a.ndim == 3 else a, params)

    def decoding(self, calibration: Calibration) -> str:
        return (
            calibration["best"] if self.experiment.decoding == "best" else self.experiment.decoding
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
