"""`set-jax evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from set_jax.cli.options import SPLIT_HELP, Dataset, Json, Model, load_tracker
from set_jax.errors import InputError

EXAMPLE = "set-jax evaluate --dataset propara --split dev"


def command(
    context: typer.Context,
    dataset: Dataset,
    split: Annotated[str, Option(help=SPLIT_HELP)],
    model: Model = "default",
    output: Annotated[
        Path | None,
        Option(help="Keep the predictions: .tsv, .jsonl or .csv; .html shows gold beside them."),
    ] = None,
    json: Json = False,
) -> None:
    """Predict a split of a data set and score it."""
    from set_jax.data import datasets
    from set_jax.output import scores, writers
    from set_jax.progress import with_progress
    from set_jax.scoring import report

    if output:
        writers.check_writable(output, writers.format_of(output))
    gold = datasets.load(dataset, split)
    procedures = [grid.procedure for grid in gold]
    if output and datasets.holds(dataset, output):
        raise InputError("is also an input; write to another file", output)

    from set_jax import model_folder

    report.check_schemes(gold[0].scheme, model_folder.scheme(model), model)
    predictions = load_tracker(context, model).track_all(procedures)
    grids = list(with_progress(predictions, "predicting", len(procedures)))
    if output:
        writers.write_evaluation(gold, grids, output)
    rows = [row for grid in grids for row in grid.rows()]
    sentence_level = datasets.has_sentence_level(dataset, split)
    result = report.score(datasets.answers(dataset, split), rows, sentence_level=sentence_level)
    scores.print_scores(result, json)
