import json

import jax
import numpy as np
import pytest
from tiny_runs import ARCHITECTURE, EXAMPLES, run_main, tiny_experiment, train_arguments

import set_jax
from set_jax import Tracker, model_folder
from set_jax.data import datasets
from set_jax.training.distillation import teacher_labelled

TRAIN = datasets.load(str(EXAMPLES), "train")
SETTINGS = {
    "METHOD": "grid",
    "RANDOM_ARCHITECTURE": ARCHITECTURE | {"width": 32, "encoder_layers": 2},
    "DROPOUT_RATE": 0.0,
    "AUGMENT": False,
    "LEARNING_RATE": 0.01,
    "TRAIN_STEPS": 150,
    "CHECKPOINT_PERIOD": None,
    "LOG_PERIOD": 50,
    "MEMBERS": 2,
}


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    run = tmp_path_factory.mktemp("grid") / "run"
    assert run_main(train_arguments(run, **SETTINGS)) == 0
    return run


def test_an_ensemble_learns_its_training_data(ensemble):
    predicted = Tracker.load(ensemble).track_all(grid.procedure for grid in TRAIN)
    same = [
        (row.action, row.after.lower()) == (gold.action, gold.after.lower())
        for grid, expected in zip(predicted, TRAIN, strict=True)
        for row, gold in zip(grid.rows(), expected.rows(), strict=True)
    ]
    assert np.mean(same) > 0.95
    first, second = jax.device_get([*model_folder.load(ensemble, {}).weights.values()])
    assert not np.allclose(first["heads"]["states"], second["heads"]["states"])


def test_a_teacher_labels_excerpts_or_the_users_documents(ensemble, finished_run):
    excerpts = teacher_labelled(tiny_experiment(TEACHER=str(ensemble)), TRAIN)
    for excerpt, grid in zip(excerpts, TRAIN, strict=True):
        steps, whole = excerpt.procedure.steps, grid.procedure.steps
        assert [step for step in whole if step in steps] == list(steps)
        assert len(steps) == len(whole) - 1
    documents = EXAMPLES / "test.jsonl"
    settings = tiny_experiment(TEACHER=str(finished_run), UNLABELLED=str(documents))
    expected = Tracker.load(finished_run).track_all(set_jax.read(documents))
    assert teacher_labelled(settings, TRAIN) == list(expected)


def test_a_student_with_adapters_stores_only_them_and_pins_its_base(ensemble, tmp_path):
    changes = {
        "METHOD": "grid",
        "RANDOM_ARCHITECTURE": None,
        "ADAPTER_RANK": 2,
        "TRAIN_STEPS": 1,
        "BATCH_SIZE": 4,
        "TEACHER": str(ensemble),
    }
    assert run_main(train_arguments(tmp_path, **changes)) == 0
    folder = tmp_path / "model"
    manifest = json.loads((folder / "model.json").read_text())
    name, _, revision = manifest["base"].partition("@")
    assert (name, len(revision)) == ("google-t5/t5-small", 40)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 4_000_000
    assert str(ensemble) not in (folder / "config.gin").read_text()
    (params,) = model_folder.load(folder, {}).weights.values()
    assert np.any(params["adapters"]["encoder"]["layers"]["mlp"]["wo_up"])
    assert params["encoder"]["layers"]["mlp"]["wo"].shape == (6, 512, 2048)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ADAPTER_RANK": 8}, "ADAPTER_RANK = 8 is for METHOD 'grid', not 'set'"),
        ({"METHOD": "grid", "DECODING": "crf"}, "DECODING = 'crf' is for METHOD 'set'"),
        ({"UNLABELLED": "notes.jsonl"}, "UNLABELLED needs a TEACHER"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(refusal, tmp_path, changes, message):
    assert message in refusal(*train_arguments(tmp_path, **changes))
