"""Whole training runs, through the command line."""

import json
import re
import shutil
import signal
import socket

import filelock
import jax
import numpy as np
import pytest
from engine_parts import assert_same, random_like, t5_and_loss
from flax.traverse_util import flatten_dict
from safetensors.numpy import save_file
from tiny_runs import (
    ARCHITECTURE,
    EXAMPLES,
    PARTS,
    digests,
    flip_a_bit,
    largest_file,
    logged_steps,
    metrics,
    run_python,
    tiny_experiment,
    train_arguments,
    truncate,
)

from set_jax import experiment, model_folder
from set_jax.data import datasets
from set_jax.mesh import make_mesh, place_parameters
from set_jax.methods.registry import build_method
from set_jax.t5 import hf_checkpoint, pretrained
from set_jax.t5.config import Architecture
from set_jax.training import loop
from set_jax.training.checkpoints import Checkpoints
from set_jax.training.step import initial_state

# Dies once step 6 is on disk, before Orbax renames its folder to commit it.
KILLED_WHILE_SAVING = """
import os, signal
from orbax.checkpoint.path import atomicity
from set_jax.cli.main import main

commit = atomicity.AtomicRenameTemporaryPath.finalize

async def die_or_commit(self, *arguments, **options):
    if self.get_final().parts[-3:] == ("state", "latest", "6"):
        os.kill(os.getpid(), signal.SIGKILL)
    await commit(self, *arguments, **options)

atomicity.AtomicRenameTemporaryPath.finalize = die_or_commit
main()
"""


def weights(run):
    return model_folder.load(run, {}).weights


def latest_state(run, part):
    mesh = make_mesh()
    like = initial_state(tiny_experiment(), mesh, place_parameters(mesh, weights(run)[part]))
    with Checkpoints(run / "checkpoints" / part) as checkpoints:
        return checkpoints.latest_state(place_parameters(mesh, like))


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(loop, "updates", lambda *_, **__: pytest.fail("training began"))


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "data")


@pytest.fixture
def checkpoint(finished_run, tmp_path):
    """A pretrained model in Hugging Face's format, with the tiny architecture."""
    folder = tmp_path / "pretrained"
    folder.mkdir()
    shutil.copy(finished_run / "model/spiece.model", folder)
    sizes = {"d_model": 16, "num_heads": 2, "d_kv": 8, "d_ff": 32, "num_layers": 1}
    (folder / "config.json").write_text(json.dumps({**sizes, "vocab_size": 32128}))
    t5, _ = t5_and_loss(Architecture(**ARCHITECTURE))
    params = random_like(jax.eval_shape(t5.random_params, jax.random.key(0)))
    tensors = {
        hf_checkpoint._tensor_name(path).format(0): value[0] if "layers" in path else value
        for path, value in flatten_dict(params).items()
    }
    save_file(tensors, folder / "model.safetensors", {"step": "1000000"})
    return folder


def test_a_run_keeps_its_settings_and_logs_each_model(finished_run):
    assert experiment.load([finished_run / "config.gin"]) == tiny_experiment()
    for part in PARTS:
        assert logged_steps(finished_run, part) == [2, 3, 4, 6]
        assert logged_steps(finished_run, part, "dev_score") == [6]
        losses = [r["loss"] for r in metrics(finished_run) if r["part"] == part and "loss" in r]
        assert losses[-1] < losses[0]
        assert list((finished_run / "tensorboard" / part).glob("events.out.tfevents.*"))


def test_a_run_killed_while_saving_resumes_to_the_same_bits(finished_run, tmp_path, cli):
    run = tmp_path / "run"
    killed = run_python(KILLED_WHILE_SAVING, *train_arguments(run))
    assert killed.code == -signal.SIGKILL, killed.err
    whole, unfinished = sorted((run / "checkpoints/state/latest").iterdir())
    assert whole.name == "3"
    assert unfinished.name != "6"
    assert not (run / "model").exists()

    code, out, err = cli(*train_arguments(run))
    assert (code, out) == (0, "")
    assert "state: resuming after step 3" in err
    assert digests(run / "model") == digests(finished_run / "model")
    for part in PARTS:
        assert_same(latest_state(run, part), latest_state(finished_run, part))
    assert metrics(run) == metrics(finished_run)
    assert not unfinished.exists()


def test_a_finished_run_trains_nothing_even_with_its_data_moved(run_copy, data, cli, no_training):
    before = digests(run_copy)
    assert cli(*train_arguments(run_copy, DATASET=str(data), LOG_PERIOD=1)).code == 0
    changed = {name for name, _ in digests(run_copy).items() ^ before.items()}
    assert "config.gin" in changed
    assert all(re.fullmatch(r"(model/)?config\.gin|model/\w+\.json", name) for name in changed)


def test_a_run_goes_further_on_another_mesh_and_exports_its_earliest_best(
    finished_run, run_copy, cli
):
    mesh = {"FSDP_SHARDS": 2, "TENSOR_SHARDS": 2}
    assert cli(*train_arguments(run_copy, TRAIN_STEPS=7, **mesh)).code == 0
    for part in PARTS:
        assert logged_steps(run_copy, part) == [2, 3, 4, 6, 7]
        records = [r for r in metrics(run_copy) if r["part"] == part]
        old, new = (record["dev_score"] for record in records if "dev_score" in record)
        sixth, seventh = weights(finished_run)[part], latest_state(run_copy, part).params
        assert_same(weights(run_copy)[part], seventh if new > old else sixth)
        assert_same(seventh, sixth, atol=0.01)
        assert not np.array_equal(seventh["embedding"], sixth["embedding"])
    assert model_folder.load(run_copy, {}).method.mesh.shape["data"] == 4


def test_local_files_train_and_predict_with_no_connection(checkpoint, tmp_path, cli, monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("there is no network")

    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    run = tmp_path / "run"
    settings = {"PRETRAINED": str(checkpoint), "RANDOM_ARCHITECTURE": None, "TRAIN_STEPS": 2}
    assert cli(*train_arguments(run, **settings)).code == 0
    start = pretrained.Pretrained(str(checkpoint)).params()
    shutil.rmtree(checkpoint)
    assert cli("track", EXAMPLES / "test.jsonl", "--model", run).code == 0
    assert not attempts

    for part in PARTS:  # Each starts from the checkpoint, whose own steps do not count.
        state = latest_state(run, part)
        assert_same(state.params, start, atol=0.01)
        assert [int(leaf) for leaf in jax.tree.leaves(state) if leaf.ndim == 0] == [2]
    assert str(tmp_path) not in (run / "model/config.gin").read_text()


@pytest.mark.usefixtures("no_training")
class TestAnUnusableFolderIsLeftAsItIs:
    @pytest.fixture
    def refused(self, refusal):
        def train(run, **changes):
            before = digests(run)
            message = refusal(*train_arguments(run, **changes))
            assert digests(run) == before
            assert message.startswith(str(run))
            return message

        return train

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            ({"LEARNING_RATE": 0.5}, "LEARNING_RATE was 0.003, not 0.5"),
            ({"RANDOM_SEED": 1}, "RANDOM_SEED was 1234, not 1"),
            ({"BATCH_SIZE": 4}, "BATCH_SIZE was 8, not 4"),
            ({"RANDOM_ARCHITECTURE": ARCHITECTURE | {"width": 8}}, "RANDOM_ARCHITECTURE was"),
        ],
    )
    def test_other_settings(self, run_copy, refused, change, cause):
        assert f"holds a different experiment ({cause}" in refused(run_copy, **change)

    @pytest.mark.parametrize("split", ["train", "dev"])
    def test_other_data(self, run_copy, data, refused, split):
        path = data / f"{split}.jsonl"
        path.write_text(path.read_text().replace('"plate"', '"table"'))
        assert "the data differs" in refused(run_copy, DATASET=str(data))

    def test_fewer_steps_than_it_has_had(self, run_copy, refused):
        assert "already had 6 steps" in refused(run_copy, TRAIN_STEPS=5)

    def test_a_run_whose_lock_is_held(self, run_copy, refused):
        with filelock.FileLock(run_copy / ".lock"):
            assert "another process is training" in refused(run_copy, TRAIN_STEPS=7)

    def test_files_that_are_no_run(self, data, refused):
        assert "holds files but no training run" in refused(data)
        assert not (data / ".lock").exists()

    def test_a_file_in_place_of_a_folder(self, data, refused):
        assert "cannot be written" in refused(data / "tea.txt")
        assert digests(data) == digests(EXAMPLES)

    @pytest.mark.parametrize(
        ("change", "cause"),
        [({"format_version": 99}, "needs a newer set-jax"), ({"settings": None}, "is damaged")],
    )
    def test_a_newer_or_altered_run(self, run_copy, refused, change, cause):
        path = run_copy / "run.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
        assert cause in refused(run_copy)

    def test_a_truncated_record_of_the_run(self, run_copy, refused):
        truncate(run_copy / "run.json")
        assert "the run is damaged" in refused(run_copy)

    @pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
    @pytest.mark.parametrize(
        ("name", "damage"),
        [
            ("state/latest", truncate),
            ("state/latest", flip_a_bit),
            ("state/best", flip_a_bit),
            ("location/latest", truncate),
        ],
    )
    def test_a_damaged_checkpoint(self, run_copy, refused, name, damage):
        folder = run_copy / "checkpoints" / name / "6"
        damage(largest_file(folder))
        assert f"{folder}: the checkpoint is damaged" in refused(run_copy, TRAIN_STEPS=7)


@pytest.mark.usefixtures("no_training")
class TestBadInputIsRefusedBeforeAFolderIsMade:
    @pytest.fixture
    def refused(self, refusal, tmp_path):
        def train(*flags, **changes):
            message = refusal(*train_arguments(tmp_path / "run", **changes), *flags)
            assert not (tmp_path / "run").exists()
            return message

        return train

    @pytest.mark.parametrize(
        ("line", "cause"),
        [
            ("BACH_SIZE = 4", "there is no setting BACH_SIZE; did you mean BATCH_SIZE?"),
            ("EPOCHS = 'two'", "EPOCHS cannot be 'two'"),
            ("EPOCHS = = 2", "not valid gin"),
        ],
    )
    def test_a_bad_gin_file(self, refused, tmp_path, line, cause):
        path = tmp_path / "mine.gin"
        path.write_text(f"include 'propara_tiny.gin'\n{line}\n")
        message = refused("--gin_file=mine.gin", f"--gin_search_paths={tmp_path}")
        assert message.startswith(f"{path}:2: {cause}")

    @pytest.mark.parametrize(
        ("flag", "cause"),
        [
            (
                "--gin.DTYPE=float16",
                "--gin.DTYPE: DTYPE cannot be 'float16': use one of 'bfloat16'",
            ),
            ("--gin.TRAIN_STEP=3", "did you mean TRAIN_STEPS?"),
            ("--gin.TRAIN_STEPS=ten", "TRAIN_STEPS cannot be 'ten'"),
            ("--gin.TRAIN_STEPS", "write a setting as --gin.NAME=VALUE"),
            ("--gin.FSDP_SHARDS=3", "must divide the number of devices"),
            ("--gin.TARGET_LENGTH=1", "TARGET_LENGTH is 1"),
            ("--gin_file=absent.gin", "absent.gin: no such gin file"),
        ],
    )
    def test_a_bad_flag(self, refused, flag, cause):
        assert cause in refused(flag)

    def test_an_embedding_smaller_than_the_vocabulary(self, refused):
        small = ARCHITECTURE | {"vocabulary_size": 1000}
        assert "vocabulary" in refused(RANDOM_ARCHITECTURE=small)

    @pytest.mark.parametrize("name", ["train.jsonl", "dev.jsonl"])
    def test_a_missing_data_file(self, refused, data, name):
        (data / name).unlink()
        assert refused(DATASET=str(data)).startswith(f"{data}: has no {name}")

    @pytest.mark.parametrize("name", ["train.jsonl", "dev.jsonl"])
    def test_an_empty_data_file(self, refused, data, name):
        (data / name).write_text("")
        assert refused(DATASET=str(data)).startswith(str(data))

    def test_a_dev_split_without_entities(self, refused, data):
        (data / "dev.jsonl").write_text('{"id": 1, "steps": ["Wait."], "entities": []}\n')
        assert refused(DATASET=str(data)).startswith(str(data))

    @pytest.mark.parametrize(("name", "line"), [("train.jsonl", 9), ("dev.jsonl", 4)])
    def test_a_procedure_too_long_for_the_model(self, refused, data, name, line):
        entities = [{"name": "soup", "locations": ["pot", "pot"]}]
        with (data / name).open("a") as file:
            json.dump({"id": "long", "steps": ["Stir. " * 600], "entities": entities}, file)
        message = refused(DATASET=str(data))
        assert message.startswith(f"{data / name}:{line}: procedure 'long' is too long")
        assert message.endswith("INPUT_LENGTH is 512")

    def test_one_token_too_many_counting_the_end_of_the_sequence(self, refused):
        source = pretrained.Pretrained(tiny_experiment().pretrained)
        grids = [g for split in ("train", "dev") for g in datasets.load(str(EXAMPLES), split)]

        def examples(limit):
            settings = tiny_experiment(INPUT_LENGTH=limit)
            method = build_method(settings, settings.random_architecture, source.vocabulary())
            return [example for part in method.parts(grids, grids) for example in part.versions[0]]

        longest = max(examples(512), key=lambda example: example.length())
        assert longest.features["source"]["tokens"][-1] == 1
        assert max(example.length() for example in examples(longest.length())) == longest.length()
        message = refused(INPUT_LENGTH=longest.length() - 1)
        assert f"procedure '{longest.id.split('/')[0]}' is too long" in message
        assert f"has {longest.length()} tokens" in message

    @pytest.mark.parametrize("name", ["model.safetensors", "config.json", "spiece.model"])
    @pytest.mark.parametrize("is_missing", [False, True])
    def test_a_damaged_pretrained_model(self, refused, checkpoint, name, is_missing):
        path = checkpoint / name
        path.unlink() if is_missing else truncate(path)
        message = refused(PRETRAINED=str(checkpoint), RANDOM_ARCHITECTURE=None)
        assert message.startswith(f"{path}: ")
