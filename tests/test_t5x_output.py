"""What T5X leaves behind, read without it: infer.py's output, and a MODEL_DIR."""

import json
import shutil

import msgspec
import pytest
from tiny_runs import EXAMPLES, PARTS, digests, run_python

from set_jax.data import datasets
from set_jax.methods.set import written
from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import PROPARA, Grid, Procedure, Span, Track
from set_jax.t5 import t5x_checkpoint
from set_jax.t5.pretrained import Pretrained

DEV = "--dataset", EXAMPLES, "--split=dev"


def write_output(folder, grids, prompts=Prompts(), kinds=PARTS, scores=False):  # noqa: B008
    """Gold answers, in the lines that infer.py writes."""
    folder.mkdir(exist_ok=True)
    for kind in kinds:
        lines = []
        for question, text in (q for grid in grids for q in written.questions(grid, prompts, kind)):
            inputs = {"id_pretokenized": msgspec.json.encode(question).decode()}
            if scores and kind == "state":
                lines += [
                    {
                        "inputs": inputs | {"targets_pretokenized": word},
                        "score": -9.0 * (word != text.target),
                    }
                    for word in set(prompts.state_targets)
                ]
            else:
                lines.append({"inputs": inputs, "prediction": text.target})
        path = folder / f"task_{kind}-predict.jsonl-00000-of-00001"
        path.write_text("".join(f"{json.dumps(line)}\n" for line in reversed(lines)))
    return folder


@pytest.fixture
def dev():
    return datasets.load(str(EXAMPLES), "dev")


@pytest.mark.parametrize(
    ("prompts", "scores", "decoding"),
    [
        (Prompts(), False, "best"),
        (Prompts(num_states=5), False, "rules"),
        (Prompts("process"), False, "rules"),
        (Prompts(), True, "crf"),
        (Prompts(num_states=5), True, "mention"),
    ],
)
def test_gold_answers_merge_into_the_gold_leaderboard_file(
    cli, tmp_path, prompts, scores, decoding
):
    """Of the training split, whose every transition the chain has seen."""
    folder, output = tmp_path / "out", tmp_path / "p.tsv"
    write_output(folder, datasets.load(str(EXAMPLES), "train"), prompts, scores=scores)
    options = "--split=train", "--json", "--output", output, f"--gin.DECODING={decoding}"
    code, out, _ = cli("score", folder, "--dataset", EXAMPLES, *options)
    assert (code, json.loads(out)["document"]["f1"]) == (0, 1)
    assert datasets.read_predictions(output, "folder") == datasets.answers(str(EXAMPLES), "train")


def test_recipes_gold_answers_keep_every_change(propara_data, cli, tmp_path):
    grids = datasets.load("recipes", "dev")
    write_output(tmp_path, grids, Prompts(scheme=grids[0].scheme))
    _, out, _ = cli("score", tmp_path, "--dataset=recipes", "--split=dev", "--json")
    assert json.loads(out)["recipes"]["f1"] == 100


def test_scoring_it_imports_neither_jax_nor_tensorflow(dev, tmp_path):
    script = "sys.modules.update(jax=None, tensorflow=None)\nimport set_jax.__main__"
    code, _, err = run_python(script, "score", *write_output(tmp_path, dev).iterdir(), *DEV)
    assert code == 0, err


@pytest.mark.parametrize(
    ("answer", "place", "span"),
    [
        ("jalape ⁇ o jar", "Jalapeño jar", Span(1, 14, 26)),
        ("1 ⁇ 2 cup", "½ cup", Span(1, 34, 39)),
        ("co2", "CO₂", Span(1, 43, 46)),
        ("ja", "ja", None),
        ("the ⁇ shelf", "?", None),
        ("none", "?", None),
        ("", "?", None),
    ],
)
def test_a_written_place_takes_the_procedures_own_spelling(answer, place, span):
    procedure = Procedure("p", ("Put it in the Jalapeño jar with a ½ cup of CO₂.",), ("it",))
    gold = Grid(procedure, (Track("it", ("create",), ("-", "jar")),))
    texts = {q: answer for q, _ in written.questions(gold, Prompts(), "location")}
    texts |= {q: "create" for q, _ in written.questions(gold, Prompts(), "state")}
    (grid,) = written.grids([procedure], written.Answers(texts), PROPARA, "rules")
    assert (grid["it"].locations[1], grid["it"].spans[1]) == (place, span)


def test_output_that_is_partial_mixed_or_of_another_split_is_refused(refusal, dev, tmp_path):
    assert "no output of T5X's infer.py" in refusal("score", tmp_path, *DEV)
    (states,) = write_output(tmp_path, dev, kinds=["state"]).iterdir()
    assert "no location for 'cream' in step 0 of procedure '9'" in refusal("score", tmp_path, *DEV)
    write_output(tmp_path, dev)
    advice = "'crf' needs the output of t5x/infer_scores.gin"
    assert advice in refusal("score", tmp_path, *DEV, "--gin.DECODING=crf")
    assert "cannot be 'risk'" in refusal("score", tmp_path, *DEV, "--gin.DECODING=risk")
    assert "about the test split" in refusal(
        "score", tmp_path, "--dataset", EXAMPLES, "--split=test"
    )
    other = tmp_path / "z-predict.jsonl-00000-of-00001"
    other.write_text(states.read_text().replace('"prediction": "', '"prediction": "not '))
    assert f"{other}:1: differs from an earlier answer" in refusal("score", tmp_path, *DEV)
    other.write_text(states.read_text()[:-9])
    assert "is not a line of T5X's inference output" in refusal("score", tmp_path, *DEV)


@pytest.fixture
def two_runs(finished_run, tmp_path):
    """The tiny model's networks, each as T5X would leave it under gin files that are not ours."""
    for part in PARTS:
        source, run = Pretrained(str(finished_run / part)), tmp_path / "pair" / part
        t5x_checkpoint.write(source.params(), source.architecture(), run / "checkpoint_6")
        lines = "import __main__ as train_script", "train_script.train.model = %MODEL"
        macros = f"DATASET = '{EXAMPLES}'", f"MIXTURE_OR_TASK_NAME = 'dataset_{part}'"
        (run / "config.gin").write_text("\n".join([*lines, *macros, "RANDOM_SEED = None"]))
    return tmp_path / "pair"


def tracked(cli, model):
    settings = "--gin.DECODING=crf", "--gin.DTYPE=float32", "--format=tsv"
    code, out, err = cli("track", EXAMPLES / "dev.jsonl", "--model", model, *settings)
    assert code == 0, err
    return out


def test_two_t5x_runs_or_an_export_track_as_the_model_does(cli, finished_run, two_runs, tmp_path):
    assert cli("convert", finished_run, tmp_path / "export", "--to=t5x").code == 0
    expected = tracked(cli, finished_run)
    assert tracked(cli, two_runs) == tracked(cli, tmp_path / "export") == expected


def test_t5x_runs_convert_to_a_model_folder(cli, finished_run, two_runs, tmp_path):
    assert cli("convert", two_runs, tmp_path / "back", "--to=set-jax").code == 0
    assert tracked(cli, tmp_path / "back") == tracked(cli, finished_run)
    for name in ("state.safetensors", "location.safetensors"):
        assert digests(tmp_path / "back")[name] == digests(finished_run / "model")[name]
    run = two_runs / "state"
    for task, manifest in (("dataset_state", "t5.json"), ("dataset", "model.json")):
        (run / "set_jax.gin").write_text(f"DATASET = '{EXAMPLES}'\nMIXTURE_OR_TASK_NAME = '{task}'")
        assert cli("convert", run, tmp_path / task, "--to=set-jax").code == 0
        assert (tmp_path / task / manifest).exists()
    assert tracked(cli, tmp_path / "dataset") == tracked(cli, run)


def test_half_a_model_or_runs_that_do_not_go_together_are_refused(refusal, two_runs):
    def cause(model):
        return refusal("evaluate", "--model", model, *DEV)

    assert "trained on states alone" in cause(two_runs / "state/checkpoint_6")
    with (two_runs / "state/config.gin").open("a") as file:
        file.write("\nPROMPTS = 'code'")
    assert "its two runs differ" in cause(two_runs)
    shutil.copy(two_runs / "state/config.gin", two_runs / "location")
    assert "were not trained on those" in cause(two_runs)
    (two_runs / "state/config.gin").unlink()
    assert "has no config.gin" in cause(two_runs)
    shutil.rmtree(two_runs / "state")
    assert "needs state beside it" in cause(two_runs)
