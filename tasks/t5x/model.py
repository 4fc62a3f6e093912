"""T5X's own T5 network, with an experiment's sizes, optimizer and mesh."""

from typing import Any

import jax
import seqio
from t5x import optimizers, partitioning
from t5x.examples.t5 import network

from set_jax.t5.pretrained import Pretrained
from set_jax.t5.t5x_checkpoint import check_fixed_sizes
from set_jax.training import step

from ..vocabulary import VOCABULARY
from . import job


def config() -> network.T5Config:
    experiment = job.experiment()
    shape = experiment.random_architecture or Pretrained(experiment.pretrained).architecture()
    check_fixed_sizes(shape)
    return network.T5Config(
        vocab_size=shape.vocabulary_size,
        dtype=experiment.dtype,
        emb_dim=shape.width,
        num_heads=shape.heads,
        num_encoder_layers=shape.encoder_layers,
        num_decoder_layers=shape.decoder_layers,
        head_dim=shape.head_size,
        mlp_dim=shape.mlp_size,
        mlp_activations=("gelu", "linear") if shape.gated_gelu else ("relu",),
        dropout_rate=experiment.dropout_rate,
        logits_via_embedding=shape.scaled_output,
        float32_attention_logits=True,
    )


def vocabulary() -> seqio.Vocabulary:
    job.experiment()
    return VOCABULARY


class Optimizer(optimizers.OptaxWrapper):
    """That of `set-jax train`. Unlike T5X's wrapper, it obeys the trainer's learning rate."""

    def __init__(self) -> None:
        super().__init__(step.optimizer(job.experiment(), 0.0))

    def apply_gradient(self, hyper_params: Any, params: Any, state: Any, grads: Any) -> Any:
        at_rate = optimizers.OptaxWrapper(
            step.optimizer(job.experiment(), hyper_params.learning_rate)
        )
        return at_rate.apply_gradient(hyper_params, params, state, grads)


def tensor_shards() -> int | None:
    """On a CPU, T5X heeds only a submesh."""
    return None if submesh() else job.experiment().tensor_shards


def submesh() -> tuple[int, int] | None:
    return (1, job.experiment().tensor_shards) if jax.default_backend() == "cpu" else None


def axis_rules() -> partitioning.LogicalAxisRules:
    """T5X shards weights over all of its data axis or none of it."""
    dimensions = 1 if job.experiment().fsdp_shards == 1 else 2
    return partitioning.standard_logical_axis_rules(parameter_partitioning_dims=dimensions)
