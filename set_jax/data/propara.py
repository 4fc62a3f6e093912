"""ProPara (Dalvi et al., 2018): paragraphs about processes, with each entity's locations."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from set_jax.data.download import data_file
from set_jax.data.lines import read_lines
from set_jax.data.rows import read_rows
from set_jax.errors import InputError
from set_jax.procedure import ABSENT, PROPARA, Grid, Procedure, Row, Track

SPLITS = ("train", "dev", "test")


def answers(split: str) -> list[Row]:
    """The split's gold rows, in the order of the official file."""
    return read_rows(_split_file(split, "answers.tsv"))


def load(split: str) -> list[Grid]:
    """The split's gold grids. A name that a paragraph lists twice has two tracks."""
    sentences_path = _split_file(split, "sentences.tsv")
    answers_path = _split_file(split, "answers.tsv")
    sentences = _read_sentences(sentences_path)
    paragraphs: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in read_rows(answers_path):
        paragraphs[row.paragraph][row.participant].append(row)

    grids = []
    for paragraph, participants in paragraphs.items():
        if paragraph not in sentences:
            raise InputError(f"lacks paragraph {paragraph}, which has answers", sentences_path)
        tracks = tuple(
            Track(name, PROPARA.states_of(locations), tuple(locations))
            for name, rows in participants.items()
            for locations in _location_chains(rows, answers_path)
        )
        names = tuple(track.name for track in tracks)
        procedure = Procedure(paragraph, sentences[paragraph], names, source=str(answers_path))
        grids.append(Grid(procedure, tracks))
    return grids


def _split_file(split: str, name: str) -> Path:
    folder = "dev" if split == "validation" else split
    if folder not in SPLITS:
        raise InputError(f"ProPara has no split {split!r}; choose one of {', '.join(SPLITS)}")
    return data_file(f"propara/{folder}/{name}")


def _read_sentences(path: Path) -> dict[str, tuple[str, ...]]:
    paragraphs: dict[str, dict[int, str]] = defaultdict(dict)
    for number, line in enumerate(read_lines(path), 1):
        try:
            paragraph, step, sentence = line.split("\t", 2)
            paragraphs[str(int(paragraph))][int(step)] = sentence
        except ValueError:
            cause = "expected a paragraph number, a step number and a sentence, separated by tabs"
            raise InputError(cause, path, number) from None
    return {
        paragraph: tuple(steps[step] for step in sorted(steps))
        for paragraph, steps in paragraphs.items()
    }


def _location_chains(rows: Sequence[Row], source: Path) -> list[list[str]]:
    """The locations of each copy of one name.

    The file interleaves two copies' rows in no fixed order, so each row joins a copy that it
    continues. Where both would do, a creation joins the copy that has existed least.
    """
    chains = [[row.before] for row in rows if row.step == 1]
    for row in sorted(rows, key=lambda row: (row.step, row.action != "CREATE")):
        continued = [chain for chain in chains if chain[row.step - 1 :] == [row.before]]
        if not continued:
            where = f"paragraph {row.paragraph}, step {row.step}"
            cause = f"{where}: {row.participant!r} does not continue from the step before"
            raise InputError(cause, source)
        max(continued, key=lambda chain: chain.count(ABSENT)).append(row.after)
    return chains
