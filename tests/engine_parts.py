"""Builds the engine's own objects for tests, and a toy network that compiles in an instant."""

import jax
import jax.numpy as jnp
import numpy as np
from tiny_runs import tiny_experiment

from set_jax.mesh import make_mesh
from set_jax.methods.base import Part
from set_jax.methods.set import answering
from set_jax.packing import SOURCE, Example
from set_jax.t5.config import Compute
from set_jax.t5.network import T5
from set_jax.training.batches import Batches
from set_jax.training.loop import train_part
from set_jax.training.step import Stint, mean_loss_and_gradient, updates

TOY_VOCABULARY = 128


def batches_of(examples, batch_size, seed=0, row_multiple=1):
    return Batches([examples], batch_size, seed, row_multiple)


def update_of(experiment, mesh, loss):
    def one_update(state, batch, step, rate):
        stint = Stint(step, 1, jax.tree.map(lambda rows: rows[None], batch), jnp.array([rate]))
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            return updates(experiment, loss, state, {}, jax.random.key(0), stint)

    return jax.jit(one_update, donate_argnums=0)


def loss_and_gradient(loss, params, batch, microbatches):
    def compute(params, batch):
        return mean_loss_and_gradient(loss, params, batch, jax.random.key(0), microbatches)

    return jax.jit(compute)(params, batch)


def t5_and_loss(architecture, compute=Compute("float32")):  # noqa: B008
    t5 = T5(architecture, compute)
    return t5, lambda *arguments: answering.loss(t5, *arguments)


def random_like(shapes, seed=0):
    random = np.random.default_rng(seed)
    return jax.tree.map(lambda leaf: random.normal(0, 0.3, leaf.shape).astype(leaf.dtype), shapes)


def numbered_examples(lengths):
    """Example n, counting from 1, is made of the token n."""
    return [
        Example(
            str(number),
            {
                SOURCE: {"tokens": np.full(length, number, np.int32)},
                "target": {"tokens": np.full(1 + number % 3, number, np.int32)},
            },
        )
        for number, length in enumerate(lengths, 1)
    ]


def toy_params():
    return random_like({"embedding": np.zeros((TOY_VOCABULARY, 8), np.float32)})


def toy_loss(params, batch, key):
    """Pulls each token's embedding towards random noise, which stands for dropout."""
    tokens = batch[SOURCE]["tokens"]
    errors = params["embedding"][tokens] - jax.random.normal(key, (8,))
    return (jnp.square(errors).sum(-1) * (tokens > 0)).sum(), (tokens > 0).sum(dtype="float32")


def train_toy(run, dev_score=lambda _: 0.0, loss=toy_loss, examples=20, **changes):
    """Trains the toy network in the real loop, and returns the weights that the loop chose."""
    experiment = tiny_experiment(**changes)
    mesh = make_mesh(experiment.fsdp_shards, experiment.tensor_shards)
    part = Part(
        "toy",
        [numbered_examples([1] * examples)],
        toy_params(),
        loss,
        dev_score,
        {},
        experiment.random_seed,
    )
    run.mkdir(exist_ok=True)
    return jax.device_get(train_part(experiment, mesh, part, run))


def assert_same(actual, expected, **tolerances):
    """Compares trees of arrays; without tolerances, exactly."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    pairs = zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True)
    for (path, left), right in pairs:
        options = {"rtol": 0, "equal_nan": False, "err_msg": jax.tree_util.keystr(path)}
        np.testing.assert_allclose(left, right, **options | tolerances)
