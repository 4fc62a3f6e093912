import json

import jax
import numpy as np
import pytest
from tiny_runs import EXAMPLES, train_arguments

from set_jax import InputError, model_folder
from set_jax.data import datasets
from set_jax.training.adaptation import _overlaid


def test_a_run_that_learns_nothing_keeps_the_weights_it_started_from(cli, finished_run, tmp_path):
    changes = {"START_FROM": str(finished_run), "LEARNING_RATE": 0.0, "RANDOM_SEED": 5}
    assert cli(*train_arguments(tmp_path, **changes, TRAIN_STEPS=1)).code == 0
    before, after = (model_folder.load(run, {}) for run in (finished_run, tmp_path))
    jax.tree.map(np.testing.assert_array_equal, before.weights, after.weights)
    assert after.calibration["confidence"] == before.calibration["confidence"]
    assert str(finished_run) not in (tmp_path / "model" / "config.gin").read_text()


def test_a_model_of_another_method_is_refused(refusal, finished_run, tmp_path):
    message = refusal(*train_arguments(tmp_path, START_FROM=str(finished_run), METHOD="grid"))
    assert "was trained with METHOD = 'set'" in message
    assert not any(tmp_path.iterdir())


def test_only_the_heads_over_labels_and_states_may_change_size():
    fresh = {"heads": {"labels": np.zeros((3, 1)), "states": np.zeros((1, 1))}}
    trained = {"heads": {"labels": np.ones((1, 1)), "states": np.array([[2.0], [3.0]])}}
    merged = _overlaid(fresh, trained, "old")["heads"]
    assert (merged["labels"].tolist(), merged["states"].tolist()) == ([[1], [0], [0]], [[2]])
    with pytest.raises(InputError, match="old: has another size or network: its head differs"):
        _overlaid({"head": np.zeros((3, 1))}, {"head": np.zeros((2, 1))}, "old")


@pytest.mark.parametrize(("count", "sizes"), [(1, (1, 1)), (49, (49, 49)), (50, (45, 5))])
def test_one_file_is_a_data_set(tmp_path, count, sizes):
    record = json.loads((EXAMPLES / "dev.jsonl").read_text().splitlines()[0])
    path = tmp_path / "corrected.jsonl"
    path.write_text("".join(json.dumps(record | {"id": n}) + "\n" for n in range(count)))
    train, dev = (datasets.load(str(path), split) for split in ("train", "dev"))
    assert (len(train), len(dev)) == sizes
    assert len({grid.procedure.id for grid in train + dev}) == count
    with pytest.raises(InputError, match="only the splits train and dev"):
        datasets.load(str(path), "test")
