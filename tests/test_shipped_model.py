import json

from tiny_runs import EXAMPLES

from set_jax import experiment, model_folder

FOLDER = model_folder.SHIPPED / "default"


def test_it_is_small_and_trained_by_a_shipped_gin_file():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 15_000_000
    assert experiment.load([FOLDER / "config.gin"]) == experiment.load(["propara_grid_base.gin"])


def test_track_uses_it_by_default(cli):
    entities = "--entities", "water,tea bag,tea"
    code, out, _ = cli("track", EXAMPLES / "tea.txt", *entities, "--format", "jsonl")
    water, _, tea = json.loads(out)["entities"]
    assert code == 0
    assert water["locations"][0] != "-"
    assert tea["states"][-1] == "create"
