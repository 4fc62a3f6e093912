from dataclasses import replace

import numpy as np
import pytest
from grid_strategies import grid_of

from set_jax.methods.confidence import Scaling, outcomes


def with_confidences(grid, confidences):
    return replace(grid, tracks=(replace(grid.tracks[0], confidences=tuple(confidences)),))


def test_a_cell_is_right_if_its_state_and_its_place_are():
    gold = grid_of(["a"] * 3, {"x": ["?", "root", "root", "-"]})
    predicted = with_confidences(grid_of(["a"] * 3, {"x": ["?", "Roots", "leaf", "-"]}), [1, 0, 1])
    assert outcomes([gold], [predicted])[1].tolist() == [True, False, True]


def test_the_scaling_recovers_how_often_an_overconfident_model_is_right():
    random = np.random.default_rng(0)
    odds = random.normal(1, 2, 3000)
    truth, claimed = 1 / (1 + np.exp(-odds)), 1 / (1 + np.exp(-2 * odds - 1))
    right, wrong = (grid_of(["a"], {"x": [place] * 2}) for place in "?-")
    gold = [right if draw else wrong for draw in random.random(3000) < truth]
    predicted = [with_confidences(right, [each]) for each in claimed]
    scaling = Scaling.fit(gold, predicted)
    assert scaling == pytest.approx((0.5, -0.5), abs=0.1)
    scaled = [scaling.apply(grid).tracks[0].confidences[0] for grid in predicted[:50]]
    assert scaled == pytest.approx(truth[:50], abs=0.04)
