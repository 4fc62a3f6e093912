"""Every method, by the name that `METHOD` gives it."""

from pkgutil import resolve_name

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.mesh import make_mesh
from set_jax.methods.base import Method
from set_jax.procedure import PROPARA, Scheme
from set_jax.t5.config import Architecture
from set_jax.t5.vocabulary import Vocabulary

# Imported when asked for: IEN needs an extra.
METHODS = {"set": "set.method:Set", "grid": "grid.method:GridMethod", "ien": "ien.method:Ien"}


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
    method: type[Method] = resolve_name(f"{__package__}.{METHODS[experiment.method]}")
    return method(experiment, architecture, vocabulary, mesh, scheme)
