import shutil
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params
from safetensors.numpy import save_file

from set_jax.t5 import ops
from set_jax.t5.config import Compute
from set_jax.t5.generation import target_log_probs
from set_jax.t5.network import T5
from set_jax.t5.pretrained import Pretrained

pytestmark = pytest.mark.usefixtures("quick_compilation")


def batch(source_length, target_length):
    """Two examples, the second of them padded."""
    random = np.random.default_rng(0)
    source, targets = (random.integers(2, 48, (2, n)) for n in (source_length, target_length))
    source[1, -3:] = targets[1, -1:] = 0
    return source, targets


# Targets longer than a head take cross-attention's other path, and long rows take attention's.
SHORT, MEDIUM, LONG = batch(9, 3), batch(12, 20), batch(140, ops.LONG_ROW + 2)


def mean_loss(model, params, source, targets, key=None):
    inputs = source, jax.numpy.sign(source), targets, jax.numpy.sign(targets)
    logits = model.apply({"params": params}, *inputs, rngs={} if key is None else {"dropout": key})
    return -target_log_probs(logits, targets).sum() / (targets > 0).sum()


loss_and_gradients = jax.jit(jax.value_and_grad(mean_loss, argnums=1), static_argnums=0)


def assert_close_by_norm(actual, expected, tolerance):
    def check(path, ours, theirs):
        error = np.linalg.norm(np.asarray(ours) - np.asarray(theirs))
        assert error < tolerance * np.linalg.norm(theirs), jax.tree_util.keystr(path)

    jax.tree.map_with_path(check, actual, expected)


@pytest.mark.parametrize(
    ("variant", "inputs"),
    [("original", SHORT), ("gated", SHORT), ("gated", MEDIUM), ("original", LONG)],
)
def test_logits_match_transformers(request, variant, inputs):
    twins = request.getfixturevalue(variant)
    difference = twins.logits(*inputs) - twins.reference_logits(*inputs)
    assert np.abs(difference[inputs[1] > 0]).max() < 1e-5


@pytest.mark.parametrize("inputs", [SHORT, LONG], ids=["short", "long"])
def test_loss_and_gradients_match_torch(gated, inputs, tmp_path):
    gated.reference.zero_grad()
    expected_loss = gated.reference_output(*inputs).loss
    expected_loss.backward()
    shutil.copy(gated.folder / "config.json", tmp_path)
    named = {name: weight.grad.numpy() for name, weight in gated.reference.named_parameters()}
    save_file(named, tmp_path / "model.safetensors")

    loss, gradients = loss_and_gradients(gated.model, gated.params, *inputs)
    assert float(loss) == pytest.approx(expected_loss.item(), abs=1e-5)
    assert_close_by_norm(gradients, Pretrained(str(tmp_path)).params(gated.params), 1e-4)


@pytest.mark.parametrize(("inputs", "cut"), [(SHORT, 1), (MEDIUM, 8)], ids=["short", "medium"])
def test_packed_sequences_get_the_logits_that_they_get_alone(gated, inputs, cut):
    source, targets = inputs
    source_segments = np.sign(source) * (1 + (np.arange(source.shape[1]) >= 4))
    target_segments = np.sign(targets) * (1 + (np.arange(targets.shape[1]) >= cut))
    packed = gated.packed_logits(source, source_segments, targets, target_segments)
    for row, segment in [(0, 1), (0, 2), (1, 1), (1, 2)]:
        own_source, own = source_segments[row] == segment, target_segments[row] == segment
        alone = gated.reference_logits(source[row, own_source][None], targets[row, own][None])
        np.testing.assert_allclose(packed[row, own], alone[0], atol=1e-5)


def test_twenty_cached_steps_match_uncached_logits(gated):
    source, targets = (array[:1] for array in MEDIUM)

    @jax.jit
    def stepwise(params):
        run = partial(gated.model.apply, {"params": params})
        encoded = run(source, np.sign(source), method="encode")

        def step(cache, inputs):
            token, position = inputs
            context = np.ones((1, 1), int), encoded, np.sign(source), cache, position
            outputs, cache = run(token.reshape(1, 1), *context, method="decode")
            return cache, outputs[0, 0]

        inputs = np.r_[0, targets[0, :-1]], np.arange(20)
        return jax.lax.scan(step, gated.model.empty_cache(1, 20), inputs)[1]

    cached = np.asarray(stepwise(gated.params)) @ gated.params["head"].T
    np.testing.assert_allclose(cached, gated.logits(*MEDIUM)[0], rtol=0, atol=1e-5)


def test_the_original_scales_its_output_by_a_quarter_at_width_16(original):
    unscaled = original.model.clone(
        architecture=replace(original.model.architecture, scaled_output=False)
    )
    expected = original._replace(model=unscaled).logits(*SHORT) / 4
    np.testing.assert_allclose(original.logits(*SHORT), expected, atol=1e-6)


def test_rematerialising_changes_nothing_even_with_dropout(gated):
    plain, recomputing = (
        T5(gated.model.architecture, Compute("float32", 0.1, remat)) for remat in (False, True)
    )
    # This generator compiles several times faster than the default.
    key, other_key = (jax.random.key(seed, impl="unsafe_rbg") for seed in (0, 1))
    expected = loss_and_gradients(plain, gated.params, *SHORT, key)
    assert_close_by_norm(loss_and_gradients(recomputing, gated.params, *SHORT, key), expected, 1e-5)
    assert loss_and_gradients(plain, gated.params, *SHORT, other_key)[0] != expected[0]


def test_dropout_is_off_without_a_key(gated):
    model = T5(gated.model.architecture, Compute("float32", dropout_rate=0.5))
    assert "random_bits" not in str(jax.make_jaxpr(partial(mean_loss, model))(gated.params, *SHORT))


def test_bfloat16_stays_near_float32(gated):
    rounded = loss_and_gradients(T5(gated.model.architecture), gated.params, *SHORT)
    assert_close_by_norm(rounded, loss_and_gradients(gated.model, gated.params, *SHORT), 0.1)


def test_a_feed_forward_output_beyond_float16_stays_finite_in_bfloat16(gated):
    """Every token's first feed-forward output is set to 70,000 or more."""
    params = jax.tree.map(np.copy, gated.params)
    params["embedding"][:] = 1
    for stack in ("encoder", "decoder"):
        layers = params[stack]["layers"]
        for name in {"attention", "cross_attention"} & set(layers):
            layers[name]["out"][0] = 0
        mlp = layers["mlp"]
        mlp["norm"][0], mlp["wi_0"][0], mlp["wi_1"][0] = 1, 1, 1
        mlp["wo"][0, 0] = 12  # 24 hidden units, each 16 * 16, give 73,728.
    loss, gradients = loss_and_gradients(T5(gated.model.architecture), params, *SHORT)
    expected, _ = loss_and_gradients(gated.model, params, *SHORT)
    assert float(loss) == pytest.approx(float(expected), rel=0.02)
    assert all(np.isfinite(gradient).all() for gradient in jax.tree.leaves(gradients))


def matrix_products(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            yield tuple(str(value.aval.dtype) for value in (*equation.invars, *equation.outvars))
        for inner in jaxprs_in_params(equation.params):
            yield from matrix_products(inner)


@pytest.mark.parametrize(("inputs", "remat"), [(SHORT, False), (LONG, True)], ids=["short", "long"])
def test_every_product_of_the_backward_pass_sums_bfloat16_in_float32(gated, inputs, remat):
    loss = partial(mean_loss, T5(gated.model.architecture, Compute("bfloat16", 0.1, remat)))
    traced = jax.make_jaxpr(jax.grad(loss))(gated.params, *inputs, jax.random.key(0))
    products = list(matrix_products(traced.jaxpr))
    # Forward, an encoder layer has 9 products, a decoder layer 15 and the head 1.
    assert len(products) >= 3 * (9 + 15 + 1)
    assert set(products) == {("bfloat16", "bfloat16", "float32")}
