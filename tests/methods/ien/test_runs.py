"""Tiny IEN models, through the commands."""

import json
import shutil

import numpy as np
import pytest
from tiny_runs import ARCHITECTURE, EXAMPLES, metrics, run_main, run_python

from set_jax import Tracker, experiment
from set_jax.methods.ien import batches, vectors
from set_jax.methods.words import split_words
from set_jax.training.step import learning_rate

SETTINGS = {
    "DATASET": str(EXAMPLES),
    "PRETRAINED": "google-t5/t5-small",
    "RANDOM_ARCHITECTURE": ARCHITECTURE,
    "HIDDEN_SIZE": 8,
    "DTYPE": "float32",
    "LEARNING_RATE": 0.02,
    "WARMUP_STEPS": 0,
    "DROPOUT_RATE": 0.1,
    "EPOCHS": 8,
}


def train(run, *flags, **changes):
    settings = [f"--gin.{name}={value!r}" for name, value in (SETTINGS | changes).items()]
    return ["train", "--gin_file=propara_ien.gin", f"--model_dir={run}", *settings, *flags]


@pytest.fixture(scope="module")
def vec_file(tmp_path_factory):
    words = sorted({word.text for word in split_words((EXAMPLES / "train.jsonl").read_text())})
    rows = np.random.default_rng(0).standard_normal((len(words), 16)).round(3)
    path = tmp_path_factory.mktemp("vectors") / "words.vec"
    path.write_text(
        "".join(f"{w} {' '.join(map(str, r))}\n" for w, r in zip(words, rows, strict=True))
    )
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory, vec_file):
    """Two seeds, with one shape to compile."""
    folder = tmp_path_factory.mktemp("ien") / "runs"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "SHAPES", 1)
        assert run_main(train(folder, "--seeds=2", WORD_VECTORS=str(vec_file))) == 0
        yield folder


@pytest.fixture(scope="module")
def tracker(runs):
    return Tracker.load(runs / "seed-1234")


def test_each_seed_learns_a_model_of_its_own(runs):
    losses = [[r["loss"] for r in metrics(run) if "loss" in r] for run in sorted(runs.iterdir())]
    assert len(losses) == 2
    assert losses[0] != losses[1]
    assert all(own[-1] < 0.8 * own[0] for own in losses)


def test_seeds_are_scored_with_their_mean_and_spread(runs, vec_file, cli, refusal):
    arguments = "--dataset", EXAMPLES, "--split", "dev", "--json"
    each = [json.loads(cli("evaluate", "--model", run, *arguments).out) for run in runs.iterdir()]
    scores = [own["document"]["f1"] for own in each]
    report = json.loads(cli("evaluate", "--model", runs, *arguments).out)
    assert report["document"]["f1"] == pytest.approx(np.mean(scores), abs=1e-4)
    assert report["spread"]["document"]["f1"] == pytest.approx(np.std(scores, ddof=1), abs=1e-4)
    code, out, _ = cli(*train(runs, "--seeds=2", WORD_VECTORS=str(vec_file)))
    (mean,) = [line.split() for line in out.splitlines() if line.startswith("mean")]
    assert (code, float(mean[-1])) == (0, pytest.approx(np.mean(scores), abs=1e-3))
    assert "name one, such as" in refusal("track", EXAMPLES / "tea.txt", "--model", runs)
    assert "add --seeds 2" in refusal(*train(runs))
    assert "use 'static', 'contextual'" in refusal(*train(runs, WORD_VECTORS="Contextual"))
    assert "other than runs" in refusal(*train(runs / "seed-1234", "--seeds=2"))


def test_a_resumed_run_remembers_its_plateaus(runs, vec_file, tmp_path, cli):
    for epochs in (5, 8):
        assert cli(*train(tmp_path, EPOCHS=epochs, WORD_VECTORS=str(vec_file))).code == 0
    assert metrics(tmp_path) == metrics(runs / "seed-1234")


@pytest.mark.parametrize(
    ("scores", "share"),
    [([1, 2, 1], 1), ([2, 1, 2], 0.2), ([2, 1, 3, 1], 1), ([2, 1, 1, 3], 0.2), ([1] * 5, 0.05)],
)
def test_the_rate_falls_after_two_scores_with_no_new_best(scores, share):
    settings = experiment.load(["propara_ien.gin"])
    assert learning_rate(settings, 5000, 6000, scores) == pytest.approx(2e-4 * share)


def test_a_model_keeps_its_word_vectors(runs, vec_file, tmp_path):
    model = shutil.copytree(runs / "seed-1234/model", tmp_path / "model")
    assert str(vec_file.parent) not in (model / "config.gin").read_text()
    method, weights, calibration = Tracker.load(model)._model
    (found,) = vectors.word_vectors(
        method, weights["ien"], calibration["words"], [split_words("The zyzzyva")]
    )
    words, table = vectors.read_vec(vec_file)
    np.testing.assert_allclose(found, table[[words.index("the"), -1]], atol=1e-6)


@pytest.mark.parametrize("kind", experiment.BUILT_IN_VECTORS)
def test_only_contextual_vectors_depend_on_the_context(tracker, monkeypatch, kind):
    method, weights, _ = tracker._model
    settings = experiment.load(["propara_ien.gin"], SETTINGS | {"WORD_VECTORS": kind})
    monkeypatch.setattr(method, "experiment", settings)
    texts = [split_words("water evaporates"), split_words("water freezes slowly")]
    first, second = vectors.word_vectors(method, weights["ien"], [], texts)
    assert (first.shape, second.shape) == ((2, 16), (3, 16))
    assert np.allclose(first[0], second[0]) == (kind == "static")


@pytest.mark.parametrize(
    "steps", [["The red jar."], ["It is.", "They were."], ["Rain falls on soil."], ["?"]]
)
def test_a_grid_needs_no_verb_candidate_or_mention(tracker, steps):
    grid = tracker.track(steps, ["unicorn"])
    assert len(grid["unicorn"].locations) == len(steps) + 1
    assert np.isfinite(grid["unicorn"].confidences).all()


def test_a_long_procedure_has_attention_in_every_step(tracker):
    grid = tracker.track(["Water and salt go into the pot."] * 25, ["water", "salt"])
    for kind, rows in (("entities", {"water", "salt"}), ("locations", {"pot"})):
        maps = [each for each in grid.attention if each.kind == kind]
        assert [each.step for each in maps] == [*range(1, 26)]
        assert all(rows <= set(each.rows) for each in maps)
        np.testing.assert_allclose(np.vstack([each.weights for each in maps]).sum(1), 1, rtol=1e-5)


def test_track_finds_entities_and_reports_attention(runs, cli):
    arguments = "--model", runs / "seed-1235", "--format", "html"
    code, out, _ = cli("track", EXAMPLES / "tea.txt", *arguments)
    assert (code, out.count('<details class="attention">')) == (0, 1)


def test_without_the_extra_the_message_names_it(tmp_path):
    script = "sys.modules['textblob'] = None; from set_jax.cli.main import main; main()"
    code, _, err = run_python(script, *train(tmp_path / "run"))
    assert (code, err.count("\n")) == (2, 1)
    assert "--extra ien" in err
