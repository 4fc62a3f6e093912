import jax
import jax.numpy as jnp
import numpy as np
import pytest
from engine_parts import (
    assert_same,
    batches_of,
    loss_and_gradient,
    numbered_examples,
    toy_loss,
    toy_params,
    update_of,
)
from tiny_runs import tiny_experiment

from set_jax.mesh import make_mesh, place_parameters
from set_jax.training.step import initial_state, learning_rate


def rates(steps, **settings):
    experiment = tiny_experiment(LEARNING_RATE=12.0, **settings)
    return [learning_rate(experiment, step, steps) for step in range(steps)]


def test_the_rate_warms_up_and_then_holds_or_falls():
    assert rates(3) == [12, 12, 12]
    assert rates(5, WARMUP_STEPS=3) == [4, 8, 12, 12, 12]
    assert rates(4, SCHEDULE="linear") == [12, 9, 6, 3]
    assert rates(6, SCHEDULE="linear", WARMUP_STEPS=2) == [6, 12, 12, 9, 6, 3]


def test_a_run_may_end_within_its_warmup():
    assert rates(2, SCHEDULE="linear", WARMUP_STEPS=2) == [6, 12]
    assert rates(2, SCHEDULE="linear", WARMUP_STEPS=4) == [3, 6]


def test_updates_are_adamw_with_clipping_and_decoupled_decay():
    b1, b2, epsilon, decay, clip = 0.8, 0.9, 0.01, 0.1, 2.0
    experiment = tiny_experiment(
        ADAM_B1=b1, ADAM_B2=b2, ADAM_EPSILON=epsilon, WEIGHT_DECAY=decay, CLIP_NORM=clip
    )

    def loss(params, batch, key):
        return jnp.square(params["w"] - batch).sum() / 2, jnp.float32(len(batch))

    mesh = make_mesh()
    weights, first, second = np.array([0.5, -1.0, 2.0]), 0, 0
    state = initial_state(experiment, mesh, place_parameters(mesh, {"w": np.float32(weights)}))
    update, norms = update_of(experiment, mesh, loss), []
    for step, (rate, distance) in enumerate([(0.1, 5.0), (0.3, 0.2), (0.2, -3.0)]):
        batch = np.float32(weights + distance * np.array([[1, 2, 0.1], [3, -1, 0]]))
        state, metrics = update(state, batch, step, rate)

        gradient = (weights - batch).mean(0)
        norms.append(np.linalg.norm(gradient))
        expected = {"loss": np.square(weights - batch).sum() / 4, "gradient_norm": norms[-1]}
        assert_same(metrics, expected, rtol=1e-5)
        gradient *= min(1, clip / norms[-1])
        first, second = b1 * first + (1 - b1) * gradient, b2 * second + (1 - b2) * gradient**2
        mean, square = first / (1 - b1 ** (step + 1)), second / (1 - b2 ** (step + 1))
        weights = weights - rate * (mean / (np.sqrt(square) + epsilon) + decay * weights)
        np.testing.assert_allclose(state.params["w"], weights, atol=1e-6)
    assert min(norms) < clip < max(norms)


def test_an_update_consumes_its_state_and_draws_noise_by_step():
    experiment, mesh = tiny_experiment(), make_mesh()
    update = update_of(experiment, mesh, toy_loss)
    batch = batches_of(numbered_examples([1] * 8), 8)[0]

    def loss_at(step):
        state = initial_state(experiment, mesh, place_parameters(mesh, toy_params()))
        _, metrics = update(state, batch, step, 0.1)
        assert all(array.is_deleted() for array in jax.tree.leaves(state))
        return float(metrics["loss"])

    assert loss_at(0) == loss_at(0) != loss_at(1)


def token_loss(scale, losses, key):
    return (scale * losses).sum(), (losses > 0).sum(dtype="float32")


@pytest.mark.parametrize("microbatches", [1, 2, 4])
def test_accumulation_averages_tokens_and_not_microbatches(microbatches):
    losses = np.float32([[4, 0, 0], [2, 2, 2], [0, 0, 0], [0, 0, 0]])
    assert loss_and_gradient(token_loss, 1.0, losses, microbatches) == (2.5, 2.5)


def test_a_batch_of_padding_has_no_loss_and_no_gradient():
    assert loss_and_gradient(token_loss, 1.0, np.zeros((2, 3), np.float32), 2) == (0, 0)
