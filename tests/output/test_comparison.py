import json
import re
from dataclasses import replace

import pytest
from grid_strategies import grid_of
from output_samples import SOUP
from tiny_runs import EXAMPLES

from set_jax.output.comparison import compare
from set_jax.procedure import Grid

GOLD = grid_of("abc", {"sap": ["root", "leaf", "leaf", "-"]})


@pytest.mark.parametrize(
    ("locations", "steps", "f1"),
    [
        (["the Roots", "leaf", "leaf", "-"], [], 1.0),
        # Inputs, outputs and conversions are right; the move has its entity and one place of two.
        (["root", "stem", "stem", "-"], [1], (3 + 2 / 3) / 4),
        # No input is found: precision 1, and recall 3/4.
        (["root", "leaf", "leaf", "leaf"], [3], 6 / 7),
    ],
)
def test_a_mistake_is_marked_in_the_step_that_makes_it(locations, steps, f1):
    comparison = compare(GOLD, grid_of("abc", {"sap": locations}))
    assert [step for step, names in enumerate(comparison.disputed) if names] == steps
    assert comparison.f1 == pytest.approx(f1, abs=1e-3)


def test_recipes_are_ranked_by_their_own_metric():
    leeks = replace(SOUP["leeks"], locations=("-", "?", "pots", "pots", "pots"))
    comparison = compare(SOUP, replace(SOUP, tracks=(leeks, SOUP["salt"])))
    assert comparison.f1 == 0.5  # Of two changes, one is shared.
    assert comparison.disputed == [set(), set(), {"leeks"}, set(), set()]


def test_a_propara_model_is_judged_on_recipes_by_its_arrivals():
    locations = {"leeks": ["?", "?", "pot", "pot", "-"], "salt": ["?"] * 5}
    comparison = compare(SOUP, grid_of(SOUP.procedure.steps, locations, id="soup"))
    assert comparison.f1 == pytest.approx(2 / 3)  # It misses that the leeks enter in step 1.
    assert comparison.disputed == [set(), {"leeks"}, set(), set(), set()]


def test_a_recipe_with_nothing_to_find_is_not_ranked_worst():
    idle = Grid(replace(SOUP.procedure, entities=("salt",)), (SOUP["salt"],), SOUP.scheme)
    assert compare(idle, idle).f1 == 1


def test_evaluate_writes_the_page_and_still_prints_its_scores(finished_run, cli, tmp_path):
    path = tmp_path / "errors.HTML"
    split = ("--dataset", EXAMPLES, "--split", "test")
    code, out, _ = cli("evaluate", "--model", finished_run, *split, "--output", path, "--json")
    assert code == 0
    assert 0 < json.loads(out)["document"]["f1"] < 1
    found = re.findall(r"<bdi>(\d+)</bdi></h1><p><b>F1 ([\d.]+)", path.read_text("utf-8"))
    ids, scores = zip(*found, strict=True)
    assert sorted(ids) == ["12", "13", "14"]
    assert list(scores) == sorted(scores)
    assert float(scores[0]) < 1
