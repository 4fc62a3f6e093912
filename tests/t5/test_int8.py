import jax
import numpy as np
import pytest

from set_jax.t5 import adapters, int8
from set_jax.t5.config import Architecture
from set_jax.t5.network import variables

pytestmark = pytest.mark.usefixtures("quick_compilation")
SIZES = Architecture(16, 3, 4, 24, 1, 1)


def error(actual, expected, axis=None):
    return np.linalg.norm(actual - expected, axis=axis) / np.linalg.norm(expected, axis=axis)


def product(inputs, kernel, name):
    stored = int8.kernels({"encoder": {"layers": {name: kernel[None]}}}, SIZES)["encoder"]["layers"]
    project = jax.jit(int8.project, static_argnums=2)
    return np.asarray(project(inputs, {key: each[0] for key, each in stored.items()}, name))


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize(("name", "size"), [("wi", 128), ("wo", 128), ("wo", 24), ("wo", 21)])
def test_every_token_and_output_is_close_whatever_its_size(name, size):
    token_sizes, output_sizes = np.logspace(-6, 6, 40)[:, None], np.logspace(-3, 3, 50)
    inputs, kernel = normal(0, 40, size), normal(1, 50, size)
    scaled = (
        each.astype("float32") for each in (inputs * token_sizes, (kernel.T * output_sizes).T)
    )
    actual = product(*scaled, name) / token_sizes / output_sizes
    assert max(error(actual, inputs @ kernel.T, axis).max() for axis in (0, 1)) < 0.02


def test_tokens_and_outputs_of_zeros_give_zeros():
    inputs, kernel = normal(0, 2, 8), normal(1, 2, 8)
    inputs[0] = kernel[0] = 0
    assert (product(inputs, kernel, "wi") == 0).tolist() == [[True, True], [True, False]]


def test_rotation_keeps_a_huge_activation_from_drowning_the_others():
    inputs, kernel = normal(0, 8, 512), normal(1, 64, 512)
    inputs[:, 3], kernel[:, 3] = 60, 0
    plain, rotated = (error(product(inputs, kernel, n), inputs @ kernel.T) for n in ("wi", "wo"))
    assert rotated < plain / 3


@pytest.mark.parametrize("target_length", [3, 20], ids=["short answers", "long answers"])
def test_int8_kernels_stand_in_for_kernels_and_adapters(gated, target_length):
    source, targets = (np.arange(2, 2 + n)[None] for n in (12, target_length))
    inputs = source, np.sign(source), targets, np.sign(targets)
    new = adapters.new({"encoder": gated.params["encoder"]}, 2, 0)
    params = gated.params | {"adapters": jax.tree.map(lambda a: normal(0, *a.shape) / 8, new)}
    kernels = int8.kernels(params, gated.model.architecture)
    exact, rounded = (
        jax.jit(gated.model.apply)(variables(each), *inputs)
        for each in (params, params | {"int8": kernels})
    )
    assert 1e-4 < error(rounded, exact) < 0.04
    assert error(gated.reference_logits(source, targets), exact) > 0.2


def test_the_rounding_is_the_one_that_cached_kernels_are_named_for():
    layers = dict.fromkeys(("wi", "wo"), np.array([[[254, -100, 6, 0]]], np.float32))
    stored = int8.kernels({"encoder": {"layers": layers}}, SIZES)["encoder"]["layers"]
    # Rotated, the row is (160, 360, 148, 348) / 4.
    expected = {"wi": [127, -50, 3, 0], "wi_scales": [2], "wo": [56, 127, 52, 123]}
    expected["wo_scales"] = [pytest.approx(90 / 127)]
    found = {name: array.ravel().tolist() for name, array in stored.items()}
    assert {int8.CACHED_AS: found} == {"int8-1": expected}
