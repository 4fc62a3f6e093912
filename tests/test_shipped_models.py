import json

import pytest
from tiny_runs import EXAMPLES

from set_jax import Tracker, experiment, model_folder


@pytest.mark.parametrize(
    ("name", "trained_by", "adapted_by"),
    [
        ("default", "propara_grid_large.gin", "corrections.gin"),
        ("fast", "propara_grid_base.gin", "corrections_fast.gin"),
    ],
)
def test_each_is_small_and_has_its_gin_files(name, trained_by, adapted_by):
    folder = model_folder.located(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 15_000_000
    own, adapting = experiment.load([folder / "config.gin"]), experiment.load([adapted_by])
    assert own == experiment.load([trained_by])
    wanted = name, own.pretrained, own.adapter_rank
    assert (adapting.start_from, adapting.pretrained, adapting.adapter_rank) == wanted


def test_track_needs_only_a_file(cli):
    code, out, _ = cli("track", EXAMPLES / "tea.txt", "--format", "jsonl")
    entities = {entity["name"]: entity for entity in json.loads(out)["entities"]}
    assert code == 0
    assert entities["water"]["locations"][:5] == ["tap", "kettle", "kettle", "kettle", "mug"]
    assert "create" in entities["tea"]["states"]


def test_a_move_in_step_400_is_found():
    steps = ["The wind blows."] * 420
    steps[0], steps[399] = "Water is poured into the jug.", "The water flows into the river."
    water = Tracker.load("fast").track(steps, ["water"])["water"]
    assert (water.locations[399], water.states[399], water.locations[-1]) == (
        "jug",
        "move",
        "river",
    )
    assert water.spans[-1] == (400, 25, 30)


def test_int8_changes_the_confidences_only_a_little(monkeypatch):
    monkeypatch.setattr("set_jax.t5.int8.is_faster", lambda: True)
    steps = "Water is poured into the jug.", "The water flows into the river."
    exact, rounded = (
        Tracker.load("fast", INT8=setting).track(steps, ["water"])["water"]
        for setting in (False, True)
    )
    assert rounded.locations == exact.locations
    assert exact.confidences != rounded.confidences == pytest.approx(exact.confidences, abs=0.03)
