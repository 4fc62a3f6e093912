"""Runs T5X's own scripts, from the checkout that T5X_DIR names."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from tiny_runs import ARCHITECTURE, EXAMPLES, ROOT, run_main, train_arguments

from set_jax import experiment, model_folder
from set_jax.data import datasets
from set_jax.data.jsonl import read_grids
from set_jax.inference import t5x_output
from set_jax.methods.set import written
from set_jax.procedure import PROPARA
from set_jax.t5 import t5x_checkpoint
from set_jax.t5.config import Architecture
from set_jax.t5.network import T5
from set_jax.t5.pretrained import Pretrained

T5X = Path(os.environ.get("T5X_DIR", "")).absolute()
pytestmark = pytest.mark.skipif("T5X_DIR" not in os.environ, reason="needs T5X_DIR")
STEPS = 40
SETTINGS = {
    "DATASET": str(EXAMPLES),
    "MIXTURE_OR_TASK_NAME": "dataset",
    "DTYPE": "float32",
    "DROPOUT_RATE": 0.0,
    "BATCH_SIZE": 8,
    "MICROBATCHES": 2,
    "TRAIN_STEPS": STEPS,
    "LEARNING_RATE": 0.05,
    "SCHEDULE": "linear",
    "WARMUP_STEPS": 3,
    "WEIGHT_DECAY": 0.01,
    "CHECKPOINT_PERIOD": 10,
    "EVAL_PERIOD": STEPS,
    "TENSOR_SHARDS": 2,  # Of four devices.
}


def start(*arguments, cwd=ROOT / "gin", **options):
    paths = os.pathsep.join(filter(None, [str(T5X), os.environ.get("PYTHONPATH")]))
    command, environment = [sys.executable, *map(str, arguments)], {"PYTHONPATH": paths}
    return subprocess.Popen(command, cwd=cwd, env=os.environ | environment, text=True, **options)


def finish(*arguments, **options):
    process = start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    out, err = process.communicate()
    assert process.returncode == 0, err[-5000:]
    return out


def script(name, gin_file, **settings):
    flags = [f"--gin.{key}={value!r}" for key, value in settings.items()]
    return [T5X / "t5x" / f"{name}.py", f"--gin_file={gin_file}", *flags]


@pytest.fixture(scope="module")
def first_weights(tmp_path_factory):
    """Named for step 1,000,000, as the public checkpoints are."""
    architecture = Architecture(**ARCHITECTURE)
    params = jax.device_get(jax.jit(T5(architecture).random_params)(jax.random.key(0)))
    folder = tmp_path_factory.mktemp("first") / "checkpoint_1000000"
    return str(t5x_checkpoint.write(params, architecture, folder))


@pytest.fixture(scope="module")
def run(tmp_path_factory, first_weights):
    """Trained on a 2x2 mesh, from another folder and by a relative path; killed, and restarted."""
    folder = tmp_path_factory.mktemp("t5x")
    settings = SETTINGS | {"INITIAL_CHECKPOINT_PATH": first_weights, "EVAL_STEPS": 1}
    command = script("train", "propara_tiny.gin", MODEL_DIR="run", **settings)
    command.append(f"--gin_search_paths={ROOT / 'gin'}")
    with (folder / "log").open("w") as log:
        process = start(*command, cwd=folder, stderr=log)
        while process.poll() is None and not (folder / "run/checkpoint_10").exists():
            time.sleep(0.02)
        assert process.poll() is None, (folder / "log").read_text()[-5000:]
        process.kill()
        process.wait()
    assert not (folder / f"run/checkpoint_{STEPS}").exists()
    finish(*command, cwd=folder)
    return folder / "run"


def test_a_restarted_run_ends_at_its_step_with_the_weights_of_our_trainer(
    run, first_weights, tmp_path
):
    assert {path.name for path in run.glob("checkpoint_*")} == {"checkpoint_30", "checkpoint_40"}
    ours = train_arguments(tmp_path, **SETTINGS, INITIAL_CHECKPOINT_PATH=first_weights)
    assert run_main(ours) == 0
    first, theirs, own = (
        np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(Pretrained(str(path)).params())])
        for path in (first_weights, run, tmp_path)
    )
    assert np.linalg.norm(theirs - own) < 0.01 * np.linalg.norm(own - first)


def test_a_fresh_optimizer_is_not_warned_of(run):
    log = (run.parent / "log").read_text()
    assert "checkpoint_1000000" in log
    assert "Not restoring" not in log


def test_training_and_eval_report_the_same_document_score(run, tmp_path):
    settings = {"CHECKPOINT_PATH": str(run), "EVAL_OUTPUT_DIR": str(tmp_path), "SPLIT": "dev"}
    finish(*script("eval", "t5x/eval.gin", **settings))
    during, after = (
        json.loads((folder / "inference_eval/dataset_document-metrics.jsonl").read_text())
        for folder in (run, tmp_path)
    )
    assert during == after
    assert during["step"] == STEPS
    assert 0 <= during["document_f1"] <= 100


def agreement(run, output, dataset):
    """For every question, T5X's answer and ours: the states, and the places that are choices."""
    method, weights, _ = model_folder.load(run, {})
    texts = t5x_output.read_answers(list(output.glob("*-predict.jsonl-*-of-00001"))).texts
    states, places = [], []
    for grid in datasets.load(str(dataset), "test"):
        subjects = method._subjects([grid.procedure])
        log_probs = method._log_probs(weights["shared"], subjects)
        own = method._places(weights["shared"], subjects, [[0, *s.steps] for s in subjects])
        for question, _ in written.questions(grid, method.prompts, "state"):
            best = log_probs[question.entity][question.step - 1].argmax()
            if texts[question] in PROPARA.states:
                states.append((texts[question], PROPARA.states[best]))
        for question, _ in written.questions(grid, method.prompts, "location"):
            tokens = method.vocabulary.encode(texts[question])
            if found := tokens and subjects[0].questions.choices.find(question.step, tokens):
                places.append((found, own[question.entity][question.step]))
    return states, places


def test_infer_and_score_agree_with_evaluate(run, cli, tmp_path):
    output = tmp_path / "out"
    for name in ("infer", "infer_scores"):
        finish(
            *script(
                "infer", f"t5x/{name}.gin", CHECKPOINT_PATH=str(run), INFER_OUTPUT_DIR=str(output)
            )
        )
    for decoding in ("rules", "crf", "mention"):
        shared = "--dataset", EXAMPLES, "--split=test", f"--gin.DECODING={decoding}", "--output"
        assert cli("score", output, *shared, tmp_path / "t5x.jsonl").code == 0
        assert cli("evaluate", "--model", run, *shared, tmp_path / "own.jsonl").code == 0
        # Whether a move is one depends on its place, which T5X may write freely.
        theirs, own = (
            [
                [s.replace("move", "exist") for s in t.states]
                for g in read_grids(path)
                for t in g.tracks
            ]
            for path in (tmp_path / "t5x.jsonl", tmp_path / "own.jsonl")
        )
        assert theirs == own

    method, weights, _ = model_folder.load(run, {})
    subjects = method._subjects([grid.procedure for grid in datasets.load(str(EXAMPLES), "test")])
    (scored,) = output.glob("*-score.jsonl-00000-of-00001")
    scores = np.reshape(
        [json.loads(line)["score"] for line in scored.read_text().splitlines()], (-1, 6)
    )
    expected = np.concatenate(method._log_probs(weights["shared"], subjects))
    np.testing.assert_allclose(jax.nn.log_softmax(scores), expected, atol=1e-3)

    states, places = agreement(run, output, EXAMPLES)
    assert states or places
    assert all(theirs == own for theirs, own in states + places)


# Stands in for train.py, so that one process can read many configurations.
CONFIGURE = """
import json, sys, gin, jax
from t5x import gin_utils, train as script
from set_jax.errors import InputError
from set_jax.tasks.t5x import job, training

train = gin.configurable(script.train)
for file, bindings in json.loads(sys.argv[1]):
    gin.clear_config()
    for cached in (job.experiment, job.macros, training._run):
        cached.cache_clear()
    gin_utils.parse_gin_flags([".", sys.argv[2]], [file], bindings)
    try:
        model = gin.get_configurable("MODEL/gin.macro")()
        shapes = dict.fromkeys(("encoder_input_tokens", "decoder_input_tokens"), (1, 4))
        jax.eval_shape(lambda key: model.get_initial_variables(key, shapes), jax.random.key(0))
        if any("MODEL_DIR" in binding for binding in bindings):
            training.model_dir()
        print(json.dumps([job.experiment().gin(), model.module.config.dropout_rate]))
    except InputError as error:
        print(json.dumps([str(error).splitlines()[0], None]))
"""


def configured(cases):
    out = finish("-c", CONFIGURE, json.dumps(cases), T5X)
    return [json.loads(line) for line in out.splitlines()]


def test_every_set_file_builds_its_model_with_the_same_settings_and_mistakes_are_refused(run):
    sizes = {"RANDOM_ARCHITECTURE": ARCHITECTURE}
    loaded = {path.name: experiment.load([path], sizes) for path in ROOT.glob("gin/*_*.gin")}
    ours = {name: each for name, each in loaded.items() if each.method == "set"}
    tiny = [f"DATASET = '{EXAMPLES}'", f"MODEL_DIR = '{run}'"]
    *theirs, misspelt, grid, other = configured(
        [(name, [f"RANDOM_ARCHITECTURE = {ARCHITECTURE}"]) for name in ours]
        + [("propara_tiny.gin", ["LERNING_RATE = 1"])]
        + [("propara_grid_tiny.gin", []), ("propara_tiny.gin", tiny)]
    )
    assert theirs == [[each.gin(), each.dropout_rate] for each in ours.values()]
    assert "did you mean LEARNING_RATE?" in misspelt[0]
    assert "only METHOD 'set'" in grid[0]
    assert "holds a different experiment" in other[0]
