"""Whole runs under Recipes' scheme."""

import json

import pytest
from tiny_runs import EXAMPLES, train_arguments

EGG = {"name": "egg", "locations": ["-", "-", "fridge"], "states": ["outside", "exist"]}
OIL = {"name": "oil", "locations": ["-", "pan", "pan"], "states": ["exist", "outside"]}


@pytest.fixture
def folder(tmp_path):
    record = {"steps": ["Oil a pan.", "Chill the egg."], "entities": [EGG, OIL]}
    for split in ("train", "dev"):
        (tmp_path / f"{split}.jsonl").write_text(json.dumps(record))
    return tmp_path


@pytest.mark.parametrize(
    "changes", [{}, {"PROMPTS": "process"}, {"METHOD": "grid", "CHAIN_LOSS": 0.5}], ids=str
)
def test_a_tiny_model_learns_one_recipe(cli, refusal, folder, changes):
    steps = {"TRAIN_STEPS": 150, "CHECKPOINT_PERIOD": None, "LOG_PERIOD": 50}
    fast = {"LEARNING_RATE": 0.02, "SCHEDULE": "linear", "DROPOUT_RATE": 0.0}
    run = folder / "run"
    result = cli(*train_arguments(run, DATASET=str(folder), **steps, **fast, **changes))
    assert result.code == 0, result.err
    manifest = json.loads((run / "model/model.json").read_text())
    assert manifest["label_scheme"] == "recipes"
    evaluate = "evaluate", "--model", run, "--split", "dev", "--json", "--dataset"
    f1 = json.loads(cli(*evaluate, folder).out)["recipes"]["f1"]
    assert f1 == round(100 * max(manifest["calibration"]["dev_f1"].values()), 1)
    assert f1 >= (100 if changes.get("METHOD") else 50)  # SET's toys need longer to learn it all.
    assert "is under Recipes' scheme" in refusal(*evaluate, EXAMPLES)


def test_dev_and_the_teacher_must_share_the_training_scheme(refusal, folder):
    cause = "is under the 'propara' scheme, but the training set is under 'recipes'"
    run, data = folder / "run", str(folder)
    assert f"default: {cause}" in refusal(*train_arguments(run, DATASET=data, TEACHER="default"))
    moved = {"name": "egg", "locations": ["?", "pan"], "states": ["move"]}
    (folder / "dev.jsonl").write_text(json.dumps({"steps": ["Fry."], "entities": [moved]}))
    assert f"dev.jsonl:1: {cause}" in refusal(*train_arguments(run, DATASET=data))
