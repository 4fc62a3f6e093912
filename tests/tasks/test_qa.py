import json

import pytest
import seqio
import tensorflow_datasets as tfds

from set_jax.data import superglue
from set_jax.errors import InputError

LINES = {
    "BoolQ": {"question": "is ice cold", "passage": "Ice is cold.", "idx": 0, "label": True},
    "MultiRC": {
        "idx": 0,
        "passage": {
            "text": "<b>Sent 1: </b>Ice melts.<br>",
            "questions": [
                {
                    "idx": 0,
                    "question": "What melts?",
                    "answers": [{"idx": 0, "text": "Air", "label": 0}],
                }
            ],
        },
    },
    "ReCoRD": {
        "idx": 0,
        "passage": {
            "text": "Bo met Al.\n@highlight\nAl left\n@highlight\nBo too",
            "entities": [{"start": 0, "end": 1}, {"start": 7, "end": 8}],
        },
        "qas": [
            {"idx": 0, "query": "@placeholder left.", "answers": [{"text": "Bo"}, {"text": "Al"}]}
        ],
    },
}
RECORD = "record query: @placeholder left. entities: Al, Bo passage: Bo met Al. Al left. Bo too"
EXPECTED = {
    "boolq": [("boolq passage: Ice is cold. question: is ice cold", "True")],
    "multirc": [
        ("multirc question: What melts? answer: Air paragraph: Sent 1: Ice melts. ", "False")
    ],
    "record": [(RECORD, "Al"), (RECORD, "Bo")],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, line in LINES.items():
        (tmp_path / "superglue" / name).mkdir(parents=True)
        for split in ("train", "val", "test"):
            (tmp_path / "superglue" / name / f"{split}.jsonl").write_text(json.dumps(line))
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path))
    return tmp_path / "superglue"


def examples(name):
    task = seqio.TaskRegistry.get(f"qa_{name}")
    return list(task.get_dataset(split="validation", shuffle=False).as_numpy_iterator())


def texts(name):
    fields = "inputs_pretokenized", "targets_pretokenized"
    return [tuple(example[field].decode() for field in fields) for example in examples(name)]


def test_json_lines_take_t5s_formats(folder):
    assert {name: texts(name) for name in EXPECTED} == EXPECTED


def test_tfds_gives_the_same(folder, tmp_path, monkeypatch):
    load = tfds.load
    monkeypatch.delenv("SET_JAX_DATA_DIR")
    monkeypatch.setattr(tfds.download.DownloadManager, "download_and_extract", lambda *_: folder)
    monkeypatch.setattr(
        tfds, "load", lambda name, split: load(name, split=split, data_dir=tmp_path)
    )
    assert {name: texts(name) for name in EXPECTED} == EXPECTED


def test_any_of_records_answers_is_right(folder):
    task = seqio.TaskRegistry.get("qa_record")
    targets = [task.postprocess_fn("", example=e, is_target=True) for e in examples("record")]
    assert task.predict_metric_fns[0](targets, ["Bo", "Cy"]) == {"accuracy": 50}


def test_the_mixture_draws_in_proportion_to_size(folder):
    mixture = seqio.MixtureRegistry.get("qa_ft")
    rates = {task.name: mixture.get_rate(task) for task in mixture.tasks}
    assert rates == {"qa_boolq": 1, "qa_multirc": 1, "qa_record": 2}


@pytest.mark.parametrize("line", ['{"question": "q", "passage": "p"}', "[]", "{"])
def test_a_bad_line_is_refused_by_file_and_line(folder, line):
    (folder / "BoolQ/val.jsonl").write_text(f"{json.dumps(LINES['BoolQ'])}\n{line}")
    with pytest.raises(InputError, match=r"val\.jsonl:2: is not a labelled line"):
        list(superglue.read(folder, "boolq", "validation"))
