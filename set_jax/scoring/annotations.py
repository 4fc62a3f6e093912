"""Reads the crowd's annotations of ProPara's test split, for the sentence-level metric."""

from collections.abc import Iterable
from typing import NamedTuple

from set_jax.data.download import data_file
from set_jax.data.lines import read_lines
from set_jax.errors import InputError
from set_jax.procedure import Row

_FOLDER = "propara/sentence_level"


class Annotations(NamedTuple):
    """One paragraph's names, and a block of events for each annotator."""

    lexicon: list[str]
    blocks: list[list[Row]]


def read_annotations() -> dict[str, Annotations]:
    ids = read_lines(data_file(f"{_FOLDER}/para_id.test.txt"))
    paragraphs = {key.strip(): Annotations([], []) for key in ids if key.strip()}
    _add_lexicons(paragraphs)
    _add_blocks(paragraphs)
    return paragraphs


def events_of(rows: Iterable[Row]) -> list[Row]:
    """Gold rows as one annotator's block, which is how KOALA's evaluator takes its labels."""
    return [
        row._replace(before=row.before.lower(), after=row.after.lower())
        for row in rows
        if row.action != "NONE"
    ]


def _add_lexicons(paragraphs: dict[str, Annotations]) -> None:
    path = data_file(f"{_FOLDER}/gold_labels.test.tsv")
    for number, line in enumerate(read_lines(path), 1):
        try:
            key, _, name, *_ = line.split("\t")
        except ValueError:
            raise InputError("expected a paragraph, a step and a name", path, number) from None
        if key in paragraphs and name not in paragraphs[key].lexicon:
            paragraphs[key].lexicon.append(name)


def _add_blocks(paragraphs: dict[str, Annotations]) -> None:
    path = data_file(f"{_FOLDER}/all-moves.full-grid.tsv")
    block: list[Row] = []
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            if block:
                paragraphs[block[0].paragraph].blocks.append(block)
            block = []
        elif line.partition("\t")[0] in paragraphs:
            try:
                key, step, _, participant, kind, before, after, *_ = line.split("\t")
                block.append(Row(key, int(step), participant, kind.upper(), before, after))
            except ValueError:
                cause = "expected a paragraph, step, sentence, participant, type, from and to"
                raise InputError(cause, path, number) from None
