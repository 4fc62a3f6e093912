"""SuperGLUE's BoolQ, MultiRC and ReCoRD, in the text-to-text formats that T5 was trained on."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from set_jax.data.download import DATA_DIR_VARIABLE
from set_jax.data.lines import numbered_lines
from set_jax.errors import InputError

FOLDERS = {"boolq": "BoolQ", "multirc": "MultiRC", "record": "ReCoRD"}
FILES = {"train": "train.jsonl", "validation": "val.jsonl"}  # The test files have no labels.
Record = Mapping[str, Any]  # One question, with the fields that TFDS's `super_glue` gives it.


class Pair(NamedTuple):
    inputs: str
    targets: str
    accepted: tuple[str, ...]  # Every right answer.


def local_folder() -> Path | None:
    """SuperGLUE's own JSON Lines, if the data folder has them."""
    root = os.environ.get(DATA_DIR_VARIABLE)
    return folder if root and (folder := Path(root, "superglue").expanduser()).is_dir() else None


def read(folder: Path, name: str, split: str) -> Iterator[Pair]:
    path = folder / FOLDERS[name] / FILES[split]
    for number, line in numbered_lines(path):
        try:
            for record in _records(name, msgspec.json.decode(line)):
                yield from pairs(name, record)
        except (msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
            cause = f"is not a labelled line of SuperGLUE's {FOLDERS[name]} ({error!r})"
            raise InputError(cause, path, number) from error


def pairs(name: str, record: Record) -> list[Pair]:
    """ReCoRD has one for each right answer."""
    if name == "record":
        passage = re.sub(r"""([.?!"'])\n@highlight\n""", r"\1 ", record["passage"])
        passage = passage.replace("\n@highlight\n", ". ")
        entities, answers = ", ".join(record["entities"]), tuple(record["answers"])
        inputs = f"record query: {record['query']} entities: {entities} passage: {passage}"
        return [Pair(inputs, answer, answers) for answer in answers]
    fields = ("passage", "question") if name == "boolq" else ("question", "answer", "paragraph")
    inputs = " ".join([name, *(f"{field}: {record[field]}" for field in fields)])
    if name == "multirc":
        inputs = re.sub("</?b>", "", inputs.replace("<br>", " "))
    answer = {0: "False", 1: "True"}[record["label"]]
    return [Pair(inputs, answer, (answer,))]


def _records(name: str, line: Any) -> list[Record]:
    if name == "boolq":
        return [line]
    passage = line["passage"]
    text = passage["text"]
    if name == "multirc":
        return [
            {"paragraph": text, "question": q["question"], "answer": a["text"], "label": a["label"]}
            for q in passage["questions"]
            for a in q["answers"]
        ]
    entities = sorted({text[span["start"] : span["end"] + 1] for span in passage["entities"]})
    return [
        {
            "passage": text,
            "query": question["query"],
            "entities": entities,
            "answers": sorted({answer["text"] for answer in question["answers"]}),
        }
        for question in line["qas"]
    ]
