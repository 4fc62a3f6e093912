from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from transformers.models.t5.modeling_t5 import T5Attention

from set_jax.t5 import ops
from set_jax.t5.config import Compute

FORMULAS = [
    "ni,oi->no",
    "hqd,hkd->hqk",
    "hqk,hkd->hqd",
    "bhqd,hdw->bhqw",
    "bhqw,bkw->bhqk",
    "bhqk,bkw->bhqw",
    "bhqw,hdw->bhqd",
]
SIZES = {"b": 2, "h": 3, "d": 4, "q": 5, "k": 6, "w": 7, "n": 5, "i": 6, "o": 7}


def normal(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_contract_and_its_gradients_are_einsum_of_rounded_inputs(formula, dtype):
    sides = formula.replace("->", ",").split(",")
    arrays = normal(*([SIZES[axis] for axis in side] for side in sides))

    @jax.jit
    def ours(left, right, cotangent):
        product, pull_back = jax.vjp(lambda *pair: ops.contract(formula, *pair, dtype), left, right)
        return product, *pull_back(cotangent)

    left, right, cotangent = (
        torch.tensor(array).to(getattr(torch, dtype)).double().requires_grad_() for array in arrays
    )
    product = torch.einsum(formula, left, right)
    expected = product.detach(), *torch.autograd.grad(product, (left, right), cotangent)
    for actual, wanted in zip(ours(*arrays), expected, strict=True):
        assert actual.dtype == np.float32
        np.testing.assert_allclose(actual, wanted.numpy(), atol=1e-5)


def test_gradients_have_the_types_of_their_inputs():
    def total(left, right):
        return ops.contract("ni,oi->no", left, right, "bfloat16").sum()

    inputs = np.ones((2, 3), jnp.bfloat16), np.ones((4, 3), np.float32)
    gradients = jax.eval_shape(jax.grad(total, (0, 1)), *inputs)
    assert [gradient.dtype for gradient in gradients] == [jnp.bfloat16, np.float32]


def test_known_position_buckets():
    offsets = np.array([-200, -8, -1, 0, 1, 8, 200])
    assert ops.position_buckets(offsets, 32, 128, causal=False).tolist() == [
        15,
        8,
        1,
        0,
        17,
        24,
        31,
    ]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("buckets", "distance"), [(32, 128), (16, 64), (64, 256)])
def test_position_buckets_match_transformers(buckets, distance, causal):
    offsets = torch.arange(-600, 600)
    expected = T5Attention._relative_position_bucket(offsets, not causal, buckets, distance)
    actual = ops.position_buckets(offsets.numpy(), buckets, distance, causal=causal)
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize(("length", "causal"), [(1, True), (40, True), (40, False)])
def test_position_bias_looks_up_key_minus_query(length, causal):
    (table,) = normal((32, 3))
    offsets = torch.arange(length)[None] - torch.arange(length)[:, None]
    expected = table[T5Attention._relative_position_bucket(offsets, not causal).numpy()]
    bias = jax.jit(lambda table: ops.position_bias(table, length, 128, causal=causal))(table)
    np.testing.assert_array_equal(bias, expected.transpose(2, 0, 1))


def attention_inputs(queries, keys):
    arrays = normal((2, 3, queries, 4), (2, 3, keys, 4), (2, 3, keys, 4), (3, queries, keys))
    mask = np.random.default_rng(1).random((2, queries, keys)) < 0.8
    mask[..., 0] = True
    return arrays, mask


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.02)])
@pytest.mark.parametrize("length", [5, ops.LONG_ROW + 1])
def test_attention_and_its_gradients_match_plain_attention(length, dtype, tolerance):
    arrays, mask = attention_inputs(length, 8)

    def square(queries, keys, values, bias):
        output = ops.attention(queries, keys, values, mask, bias, None, Compute(dtype))
        return jnp.square(output).sum(), output

    gradients, output = jax.jit(jax.grad(square, (0, 1, 2, 3), has_aux=True))(*arrays)

    queries, keys, values, bias = tensors = [torch.tensor(a, requires_grad=True) for a in arrays]
    logits = (queries @ keys.mT + bias).masked_fill(~torch.tensor(mask)[:, None], -torch.inf)
    plain = logits.softmax(-1) @ values
    expected = plain.detach(), *torch.autograd.grad(plain.square().sum(), tensors)
    for actual, wanted in zip((output, *gradients), expected, strict=True):
        assert np.linalg.norm(np.asarray(actual) - wanted.numpy()) < tolerance * wanted.norm()


def test_long_rows_are_taken_one_at_a_time_with_the_same_dropout(monkeypatch):
    (*arrays, bias), mask = attention_inputs(ops.LONG_ROW + 1, 8)

    def run():
        attend = partial(ops.attention, compute=Compute("float32", dropout_rate=0.3))
        inputs = *arrays, mask, bias, jax.random.key(0)
        traced = jax.jit(attend).trace(*inputs)
        return "scan" in str(traced.jaxpr), traced.lower().compile()(*inputs)

    long_is_looped, by_row = run()
    monkeypatch.setattr(ops, "LONG_ROW", ops.LONG_ROW + 1)
    short_is_looped, at_once = run()
    assert (long_is_looped, short_is_looped) == (True, False)
    np.testing.assert_allclose(by_row, at_once, atol=1e-5)


@jax.jit(static_argnums=1)
def dropped_ones(seed, rate):
    return ops.dropout(jax.random.key(seed), jnp.ones((4, 256, 512)), rate).reshape(1024, 512)


@pytest.fixture(params=[0.1, 0.5])
def rate(request):
    return request.param


def test_dropout_keeps_its_share_and_scales_it_up(rate):
    outputs = np.asarray(dropped_ones(0, rate))
    assert np.unique(outputs).tolist() == pytest.approx([0, 1 / (1 - rate)])
    kept, deviation = outputs > 0, (rate * (1 - rate)) ** 0.5
    assert kept.mean() == pytest.approx(1 - rate, abs=4 * deviation / kept.size**0.5)
    for axis, count in enumerate(kept.shape):
        assert kept.mean(axis).std() == pytest.approx(deviation / count**0.5, rel=0.15)


def test_dropout_is_nearly_independent_between_rows_columns_and_keys(rate):
    kept, other = (np.asarray(dropped_ones(seed, rate)) > 0 for seed in (0, 1))
    assert abs(np.corrcoef(kept.ravel(), other.ravel())[0, 1]) < 0.01
    for lines in (kept, kept.T):
        correlations = np.corrcoef(lines)[np.triu_indices(len(lines), 1)]
        by_chance = lines.shape[1] ** -0.5
        assert abs(correlations.mean()) < 0.001
        assert correlations.std() == pytest.approx(by_chance, rel=0.05)
        assert (np.abs(correlations) > 5 * by_chance).mean() < 1e-4


def test_dropout_without_a_key_does_nothing():
    inputs = np.ones(3)
    assert ops.dropout(None, inputs, 0.5) is inputs
