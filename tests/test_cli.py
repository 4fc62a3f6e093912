import json
import shutil

import pytest
from tiny_runs import EXAMPLES, digests, run_python

SPLIT = ("--dataset", EXAMPLES, "--split", "test")
TEST, TEA = EXAMPLES / "test.jsonl", EXAMPLES / "tea.txt"


def records(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("command", ["train", "evaluate", "score", "track", "convert"])
def test_each_command_has_help_with_an_example(cli, command):
    assert command in cli("--help").out
    code, out, _ = cli(command, "--help")
    assert code == 0
    assert f"Example: set-jax {command}" in out


@pytest.mark.parametrize("name", ["predictions.tsv", "predictions.jsonl"])
def test_scoring_the_output_of_evaluate_gives_its_scores(finished_run, cli, tmp_path, name):
    path = tmp_path / name
    evaluated = cli("evaluate", "--model", finished_run, *SPLIT, "--output", path, "--json")
    scored = cli("score", path, *SPLIT, "--json")
    assert (evaluated.code, scored.code) == (0, 0)
    report = json.loads(evaluated.out)
    assert report == json.loads(scored.out)
    assert 0 < report["document"]["f1"] < 1
    answered = cli("score", path, "--dataset", EXAMPLES, "--answers", TEST, "--json")
    assert json.loads(answered.out)["document"] == report["document"]


def test_dev_and_validation_are_one_split_and_print_a_table(finished_run, cli):
    dev, validation = (
        cli("evaluate", "--model", finished_run, "--dataset", EXAMPLES, "--split", split)
        for split in ("dev", "validation")
    )
    assert dev == validation
    assert dev.out.startswith("Document level")


def test_score_needs_no_jax():
    script = "sys.modules.update(jax=None, jaxlib=None)\nfrom set_jax.cli.main import main\nmain()"
    code, out, err = run_python(script, "score", TEST, *SPLIT, "--json")
    assert (code, err) == (0, "")
    assert json.loads(out)["document"]["f1"] == 1


def test_track_says_the_same_in_each_format(finished_run, cli, tmp_path):
    def track(*options):
        code, out, err = cli("track", TEST, "--model", finished_run, *options)
        assert (code, err) == (0, "")
        return out

    table, lines, rows = track(), track("--format=jsonl"), track("--format=tsv")
    entities = [(r["id"], entity) for r in records(lines) for entity in r["entities"]]
    assert [row.split("\t")[:3] + row.split("\t")[4:] for row in rows.splitlines()] == [
        [str(id), str(step), entity["name"], *entity["locations"][step - 1 : step + 1]]
        for id, entity in entities
        for step in range(1, len(entity["locations"]))
    ]
    assert len(entities) == 7
    assert all(entity["name"] in table for _, entity in entities)
    for name, printed in (("out.jsonl", lines), ("out.tsv", rows)):
        assert track("--output", tmp_path / name) == ""
        assert (tmp_path / name).read_text("utf-8") == printed


def test_track_takes_files_in_order_with_the_entities_given(finished_run, cli):
    options = "--model", finished_run, "--entities", "water, tea bag,", "--format=jsonl"
    found = records(cli("track", TEA, TEST, *options).out)
    assert [str(record["id"]) for record in found] == ["tea.txt", "12", "13", "14"]
    assert {tuple(e["name"] for e in r["entities"]) for r in found} == {("water", "tea bag")}


def test_track_says_when_it_guessed_the_entities(finished_run, cli):
    command = "track", TEA, TEST, "--model", finished_run
    assert "guessed the entities of 1 procedure;" in cli(*command).err
    assert not cli(*command, "--entities", "water").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["track", "absent.txt"], "absent.txt: cannot be read"),
        (["track", "test.jsonl", "--format=xml"], "there is no format 'xml'"),
        (["track", "test.jsonl", "--output=test.jsonl"], "is also an input"),
        (["track", "test.jsonl", "--gin.DTYPE=float16"], "use one of 'bfloat16'"),
        (
            ["track", "test.jsonl", "--gin.INPUT_LENGTH=16", "--output=dev.jsonl"],
            "test.jsonl:1: procedure '12' is too long for the model",
        ),
        (["evaluate", "--dataset=.", "--split=exam"], "there is no split 'exam'"),
        (["evaluate", "--dataset=absent", "--split=test"], "absent: is not a data set"),
        (["evaluate", "--dataset=.", "--split=test", "--output=a.xml"], "names no output format"),
        (["evaluate", "--dataset=.", "--split=test", "--output=test.jsonl"], "is also an input"),
    ],
)
def test_a_refused_prediction_writes_nothing(
    finished_run, refusal, tmp_path, monkeypatch, arguments, cause
):
    folder = shutil.copytree(EXAMPLES, tmp_path / "data")
    monkeypatch.chdir(folder)
    assert cause in refusal(*arguments, "--model", finished_run)
    assert digests(folder) == digests(EXAMPLES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([TEST], "give either --split or --answers"),
        ([TEST, "--split=test", "--answers", TEST], "give either --split or --answers"),
        ([TEST, "--split=test", "--gin.EPOCHS=1"], "score takes no --gin settings"),
        ([TEST, TEST, "--split=test"], "to compare, write --against"),
        (["absent.tsv", "--split=test"], "absent.tsv: cannot be read"),
        ([TEST, "--split=dev"], str(TEST)),
    ],
)
def test_score_refuses_what_it_cannot_score(refusal, arguments, cause):
    assert cause in refusal("score", *arguments, "--dataset", EXAMPLES)


def test_predictions_do_not_depend_on_the_hash_seed(finished_run):
    arguments = "track", TEST, "--model", finished_run, "--format=jsonl"
    script = "from set_jax.cli.main import main; main()"
    first, second = (run_python(script, *arguments, PYTHONHASHSEED=seed) for seed in "01")
    assert (first.code, len(records(first.out))) == (0, 3), first.err
    assert first.out == second.out
