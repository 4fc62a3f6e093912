"""Reads what T5X's infer.py writes for our SeqIO tasks, and merges it into grids."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from set_jax.data import datasets
from set_jax.data.lines import numbered_lines
from set_jax.errors import InputError
from set_jax.methods.set import decoding, written
from set_jax.procedure import Grid


class _Inputs(msgspec.Struct):
    id_pretokenized: str | None = None  # Other tasks of a mixture have none.
    targets_pretokenized: str = ""


class _Line(msgspec.Struct):
    inputs: _Inputs
    prediction: str = ""
    score: float | None = None


def read(paths: Sequence[Path], dataset: str, split: str, kind: str) -> list[Grid]:
    """`kind` is a DECODING."""
    gold, source = datasets.load(dataset, split), paths[0] if len(paths) == 1 else paths[0].parent
    scheme = gold[0].scheme
    if kind not in (known := ("best", *decoding.KINDS[scheme])):
        raise InputError(f"DECODING cannot be {kind!r}: use one of {', '.join(map(repr, known))}")
    answers = read_answers(paths)
    digests = {question.digest for question in (*answers.texts, *answers.scores)}
    if not any(written.digest(grid.procedure) in digests for grid in gold):
        raise InputError(
            f"holds no answer of set-jax's tasks about the {split} split of {dataset}; "
            "infer.py reads the split that --gin.SPLIT names, by default 'test'",
            source,
        )
    needs_train = kind in ("crf", "mention") or datasets.has_split(dataset, "train")
    train = datasets.load(dataset, "train") if needs_train else []
    try:
        return written.grids([grid.procedure for grid in gold], answers, scheme, kind, train)
    except written.MissingAnswerError as error:
        raise InputError(str(error), source) from None


def read_answers(paths: Sequence[Path]) -> written.Answers:
    answers = written.Answers()
    for path in paths:
        for number, text in numbered_lines(path):
            try:
                line = msgspec.json.decode(text, type=_Line)
                if not line.inputs.id_pretokenized:
                    continue
                question = msgspec.json.decode(line.inputs.id_pretokenized, type=written.Question)
            except msgspec.DecodeError as error:
                cause = f"is not a line of T5X's inference output ({error})"
                raise InputError(cause, path, number) from error
            if line.score is None:
                agrees = answers.texts.setdefault(question, line.prediction) == line.prediction
            else:
                scores = answers.scores.setdefault(question, {})
                agrees = (
                    scores.setdefault(line.inputs.targets_pretokenized, line.score) == line.score
                )
            if not agrees:
                cause = "differs from an earlier answer to this question; give one model's output"
                raise InputError(cause, path, number)
    return answers
