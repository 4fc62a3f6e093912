"""`set-jax score`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from set_jax.cli.options import SPLIT_HELP, Dataset, Json, overrides
from set_jax.errors import InputError
from set_jax.procedure import Row

EXAMPLE = "set-jax score predictions.tsv --dataset propara --split test"
T5X_OUTPUT = r"\.jsonl-\d+-of-\d+$"


def command(
    context: typer.Context,
    files: Annotated[
        list[Path],
        Argument(help="Six-column TSV, our JSON Lines, or the files or folder of T5X's infer.py."),
    ],
    dataset: Dataset,
    split: Annotated[str | None, Option(help=SPLIT_HELP)] = None,
    answers: Annotated[Path | None, Option(help="Gold answers, in place of a split.")] = None,
    by_mention: Annotated[
        bool,
        Option("--by-mention", help="Also score the steps that name the entity, and the rest."),
    ] = False,
    output: Annotated[
        Path | None, Option(help="Keep T5X's answers, merged: .tsv for the leaderboard, or .jsonl.")
    ] = None,
    against: Annotated[
        Path | None, Option(help="Other predictions, to compare with by a paired bootstrap.")
    ] = None,
    json: Json = False,
) -> None:
    """Score a predictions file. --gin.DECODING=KIND chooses how T5X's answers are merged."""
    from set_jax.data import datasets
    from set_jax.output import scores
    from set_jax.scoring import report

    from_t5x = all(file.is_dir() or re.search(T5X_OUTPUT, file.name) for file in files)
    if not from_t5x and context.obj:
        raise InputError("score takes no --gin settings, except with T5X's output")
    if not from_t5x and len(files) == 2 and not output:
        raise InputError(f"give one file; to compare, write --against {files[1]}")
    if not from_t5x and (output or len(files) > 1):
        raise InputError("only T5X's output is merged; give one file, and no --output")
    if split and not answers:
        gold = datasets.answers(dataset, split)
    elif answers and not split:
        gold = datasets.read_predictions(answers, dataset)
    else:
        raise InputError("give either --split or --answers")
    texts = None
    if by_mention:
        if not split:
            raise InputError("--by-mention needs the steps' text; give --split, not --answers")
        texts = {grid.procedure.id: grid.procedure.steps for grid in datasets.load(dataset, split)}
    sentence_level = split is not None and datasets.has_sentence_level(dataset, split)
    if from_t5x:
        predicted = _merged(context, files, dataset, split, output)
    else:
        predicted = datasets.read_predictions(files[0], dataset)
    result = report.score(
        gold, predicted, sentence_level=sentence_level, source=files[0], texts=texts
    )
    if against:
        other = report.System(-1, datasets.read_predictions(against, dataset), against)
        difference = report.weighted_f1(gold, [report.System(1, predicted), other])
        result["against"] = {"file": str(against), **difference}
    scores.print_scores(result, json)


def _merged(
    context: typer.Context, files: list[Path], dataset: str, split: str | None, output: Path | None
) -> list[Row]:
    from set_jax.data import datasets
    from set_jax.inference import t5x_output
    from set_jax.output import writers

    if not split:
        raise InputError("T5X's output needs the steps' text; give --split, not --answers")
    settings = overrides(context)
    for name in settings.keys() - {"DECODING"}:
        raise InputError("score takes only DECODING", f"--gin.{name}")
    if output and datasets.holds(dataset, output):
        raise InputError("is also an input; write to another file", output)
    found = [each for file in files for each in _t5x_files(file)]
    grids = t5x_output.read(found, dataset, split, settings.get("DECODING", "best"))
    if output:
        writers.write(grids, writers.format_of(output), output)
    return [row for grid in grids for row in grid.rows()]


def _t5x_files(path: Path) -> list[Path]:
    inside = sorted(path.iterdir()) if path.is_dir() else [path]
    if found := [file for file in inside if re.search(T5X_OUTPUT, file.name)]:
        return found
    raise InputError("is a folder, with no output of T5X's infer.py in it", path)
