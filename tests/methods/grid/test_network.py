from itertools import pairwise, product

import jax
import numpy as np
import pytest
from engine_parts import assert_same, random_like
from tiny_runs import EXAMPLES, tiny_experiment

from set_jax.data import datasets
from set_jax.methods.grid.loss import grid_loss, log_valid_mass
from set_jax.methods.grid.network import GridNetwork, Scores
from set_jax.methods.registry import build_method
from set_jax.packing import pack
from set_jax.procedure import PROPARA
from set_jax.t5.network import variables
from set_jax.t5.pretrained import Pretrained

LENGTHS = {"source": 384, "words": 128, "cells": 64}


@pytest.fixture(scope="module")
def method():
    settings = tiny_experiment(METHOD="grid", ADAPTER_RANK=2, CHAIN_LOSS=0.5, DROPOUT_RATE=0.0)
    vocabulary = Pretrained(settings.pretrained).vocabulary()
    return build_method(settings, settings.random_architecture, vocabulary)


@pytest.fixture(scope="module")
def part(method):
    grids = datasets.load(str(EXAMPLES), "train")
    return method.parts(grids, grids)[0]


@pytest.fixture(scope="module")
def params(part):
    return random_like(part.initial) | jax.device_get(part.frozen)


def test_packing_changes_neither_the_loss_nor_its_gradient(part, params):
    first, second, third = part.versions[0][:3]
    differentiate = jax.jit(jax.value_and_grad(part.loss, has_aux=True))
    apart, together = (
        differentiate(params, pack(rows, LENGTHS), jax.random.key(0))
        for rows in ([[first], [second], [third]], [[], [third, first, second], []])
    )
    assert_same(together, apart, rtol=2e-3, atol=2e-3)
    assert apart[0][1] == sum(example.length("cells") for example in (first, second, third))


def test_packing_changes_no_prediction(method, params):
    procedures = [grid.procedure for grid in datasets.load(str(EXAMPLES), "dev")]
    calibration = {"labels": ["?"], "best": "likeliest"}
    together = method.predict({"": params}, calibration, procedures)
    (alone,) = method.predict({"": params}, calibration, procedures[-1:])
    assert list(alone.rows()) == list(together[-1].rows())
    for one, other in zip(alone.tracks, together[-1].tracks, strict=True):
        assert one.confidences == pytest.approx(other.confidences, abs=1e-4)


def test_adapters_equal_kernels_with_their_product_added(method, part, params):
    merged = jax.tree.map(np.array, {n: v for n, v in params.items() if n != "adapters"})
    for module, pairs in params["adapters"]["encoder"]["layers"].items():
        for name in {name.rpartition("_")[0] for name in pairs}:
            scale = 4 * 8**-0.5 if name == "query" else 4
            change = scale * pairs[f"{name}_up"] @ pairs[f"{name}_down"]
            merged["encoder"]["layers"][module][name] += change
    network = GridNetwork(method.t5.architecture, method.t5.compute, states=6)
    batch = pack([part.versions[0][:1]], LENGTHS)
    adapted, plain = (
        jax.jit(network.apply)(variables(each), batch).states for each in (params, merged)
    )
    np.testing.assert_allclose(adapted, plain, atol=1e-3)
    assert part.initial.keys() == {"adapters", "heads"}


def test_the_mass_of_valid_chains_equals_brute_force():
    shares = np.random.default_rng(0).dirichlet(np.ones(6), 7)

    def mass(cells):
        return sum(
            np.prod([cell[PROPARA.states.index(s)] for cell, s in zip(cells, states, strict=True)])
            for states in product(PROPARA.states, repeat=len(cells))
            if all(after in PROPARA.successors[before] for before, after in pairwise(states))
        )

    starts = np.array([[1, 0, 0, 1, 0, 0, 0]], bool)
    (actual,) = jax.jit(log_valid_mass)(np.log(shares)[None], starts)
    assert actual == pytest.approx(np.log(mass(shares[:3]) * mass(shares[3:])), abs=1e-5)


def test_the_loss_sums_a_places_options_and_weighs_stays_less():
    # An entity starts in place 1, stays, moves to a place that is no option; then padding.
    cells = {
        "segments": np.array([[1, 1, 1, 0]]),
        "steps": np.array([[0, 1, 2, 0]]),
        "states": np.array([[2, 2, 3, 0]]),
        "places": np.array([[1, 1, -1, 0]]),
    }
    options = np.log(np.tile([0.5, 0.1, 0.3, 0.1], (1, 4, 1)))
    scores = Scores(np.zeros((1, 4, 6)), options, np.array([[0, 1, 1, 2]]))
    total, count = grid_loss(scores, cells, 0.0)
    assert (total, count) == (pytest.approx(np.log(2 * 6 * 6) - 1.3 * np.log(0.4)), 3)
