"""`set-jax score`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from set_jax.cli.options import SPLIT_HELP, Dataset, Json
from set_jax.errors import InputError

EXAMPLE = "set-jax score predictions.tsv --dataset propara --split test"


def command(
    context: typer.Context,
    file: Annotated[Path, Argument(help="Predictions: six-column TSV, or our JSON Lines.")],
    dataset: Dataset,
    split: Annotated[str | None, Option(help=SPLIT_HELP)] = None,
    answers: Annotated[Path | None, Option(help="Gold answers, in place of a split.")] = None,
    by_mention: Annotated[
        bool,
        Option("--by-mention", help="Also score the steps that name the entity, and the rest."),
    ] = False,
    json: Json = False,
) -> None:
    """Score a predictions file."""
    from set_jax.data import datasets
    from set_jax.output import scores
    from set_jax.scoring import report

    if context.obj:
        raise InputError("score takes no --gin settings")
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
    predicted = datasets.read_predictions(file, dataset)
    result = report.score(gold, predicted, sentence_level=sentence_level, source=file, texts=texts)
    scores.print_scores(result, json)
