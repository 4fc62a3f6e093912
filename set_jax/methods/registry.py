"""Every method, by the name that `METHOD` gives it."""

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.mesh import make_mesh
from set_jax.methods.base import Method
from set_jax.methods.grid.method import GridMethod
from set_jax.methods.set.method import Set
from set_jax.procedure import PROPARA, Scheme
from set_jax.t5.config import Architecture
from set_jax.t5.vocabulary import Vocabulary

METHODS: dict[str, type[Method]] = {"set": Set, "grid": GridMethod}


def build_method(
    experiment: Experiment,
    architecture: Architecture,
    vocabulary: Vocabulary,
    scheme: Scheme = PROPARA,
) -> Method:
    if architecture.vocabulary_size < vocabulary.size:
        raise InputError(
            f"the vocabulary has {vocabulary.size:,} tokens, but the network has embeddings for "
            f"only {architecture.vocabulary_size:,}"
        )
    mesh = make_mesh(experiment.fsdp_shards, experiment.tensor_shards)
    return METHODS[experiment.method](experiment, architecture, vocabulary, mesh, scheme)
