import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from engine_parts import assert_same
from safetensors.numpy import load_file, save_file
from tiny_runs import ARCHITECTURE, EXAMPLES, ROOT, digests, flip_a_bit, truncate

from set_jax import model_folder
from set_jax.methods.encoding import token_outputs
from set_jax.methods.words import split_words

FILES = ["config.gin", "location.safetensors", "model.json", "spiece.model", "state.safetensors"]
TRACK = ("track", EXAMPLES / "test.jsonl", "--format=jsonl", "--model")


@pytest.fixture
def model(finished_run, tmp_path):
    return shutil.copytree(finished_run / "model", tmp_path / "moved élsewhere")


def change_manifest(model, **changes):
    path = model / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_it_describes_itself_with_no_pickle_and_no_absolute_path(finished_run):
    model = finished_run / "model"
    assert {path.suffix for path in model.iterdir()} == {".gin", ".json", ".model", ".safetensors"}
    manifest = json.loads((model / "model.json").read_text())
    assert (manifest["format_version"], manifest["method"]) == (1, "set")
    assert (manifest["label_scheme"], len(manifest["states"])) == ("propara", 6)
    assert manifest["architecture"].items() >= ARCHITECTURE.items()
    assert "DATASET = 'examples'\n" in (model / "config.gin").read_text()
    for file in model.iterdir():
        content = file.read_bytes()
        assert not any(bytes(path) + b"/" in content for path in (ROOT, finished_run, Path.home()))


def test_it_predicts_the_same_when_moved(finished_run, model, cli, monkeypatch):
    expected = cli(*TRACK, finished_run)
    monkeypatch.chdir(model.parent)
    assert cli(*TRACK, model.name) == expected
    assert (expected.code, len(expected.out.splitlines())) == (0, 3)


def test_saving_replaces_a_model_whole_and_leaves_no_draft(model):
    loaded, before = model_folder.load(model, {}), digests(model)
    (model / "stale.safetensors").touch()
    model_folder.save(loaded, model)
    assert digests(model) == before
    assert list(model.parent.iterdir()) == [model]
    assert_same(model_folder.load(model, {}).weights, loaded.weights)


def test_a_save_that_fails_leaves_the_model_before_it(model, monkeypatch):
    def fill_the_disk(folder):
        raise OSError("No space left on device")

    loaded, before = model_folder.load(model, {}), digests(model)
    monkeypatch.setattr(loaded.method.vocabulary, "save", fill_the_disk)
    swapped = dict(zip(loaded.weights, reversed(loaded.weights.values()), strict=True))
    with pytest.raises(Exception, match="No space left"):
        model_folder.save(loaded._replace(weights=swapped), model)
    assert digests(model) == before


def test_a_newer_format_is_refused_whatever_else_it_holds(model, refusal):
    (model / "model.json").write_text('{"format_version": 99}')
    assert refusal(*TRACK, model) == f"{model}/model.json: format version 99 needs a newer set-jax"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", [Path.unlink, truncate])
def test_a_missing_or_truncated_file_is_named(model, refusal, name, damage):
    damage(model / name)
    message = refusal(*TRACK, model)
    assert message.startswith(str(model))
    assert name in message


def drop_a_tensor(path):
    save_file(dict(list(load_file(path).items())[1:]), path)


def empty(path):
    path.write_bytes(b"")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("state.safetensors", flip_a_bit),
        ("location.safetensors", drop_a_tensor),
        ("config.gin", empty),
    ],
)
def test_a_damaged_file_that_still_parses_is_named(model, refusal, name, damage):
    damage(model / name)
    assert refusal(*TRACK, model).startswith(f"{model / name}: ")


@pytest.mark.parametrize(
    "change",
    [{"parts": ["state"]}, {"calibration": {}}, {"architecture": ARCHITECTURE | {"width": 32}}],
    ids=lambda change: next(iter(change)),
)
def test_a_manifest_that_does_not_fit_the_model_is_refused(model, refusal, change):
    change_manifest(model, **change)
    assert refusal(*TRACK, model).startswith(str(model))


def test_a_run_that_has_not_finished_is_no_model(run_copy, refusal):
    shutil.rmtree(run_copy / "model")
    assert refusal(*TRACK, run_copy).startswith(f"{run_copy}: not a model folder or a finished run")


def test_only_settings_of_prediction_can_change(model, refusal):
    assert model_folder.load(model, {"DECODING": "rules"}).method.experiment.decoding == "rules"
    message = refusal(*TRACK, model, "--gin.NUM_STATES=5")
    assert message.startswith("--gin.NUM_STATES: a trained model takes only DECODING")


def test_int8_kernels_are_made_on_loading_unless_turned_off_and_are_never_saved(model, monkeypatch):
    def has_int8(**settings):
        return ["int8" in each for each in model_folder.load(model, settings).weights.values()]

    monkeypatch.setattr("set_jax.t5.int8.is_faster", lambda: True)
    assert has_int8(DTYPE="float32") == has_int8(DTYPE="bfloat16", INT8=False) == [False, False]
    assert has_int8(DTYPE="bfloat16") == [True, True]
    with pytest.raises(ValueError, match="cannot be saved"):
        model_folder.save(model_folder.load(model, {"DTYPE": "bfloat16"}), model)
    assert has_int8(INT8=False) == [False, False]


def test_int8_kernels_replace_a_whole_models_floats_even_to_find_entities(model, monkeypatch):
    monkeypatch.setattr("set_jax.t5.int8.is_faster", lambda: True)
    words, outputs = [split_words("Rain falls on the soil.")], []
    for setting in (True, False):
        method, weights, _ = model_folder.load(model, {"DTYPE": "bfloat16", "INT8": setting})
        assert ("wo" in weights["state"]["encoder"]["layers"]["mlp"]) != setting
        outputs.append(np.concatenate(token_outputs(method, weights["state"], words)[0]))
    assert 0 < np.linalg.norm(outputs[0] - outputs[1]) < 0.05 * np.linalg.norm(outputs[1])
