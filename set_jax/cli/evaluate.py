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
    """Predict a split of a data set and score it. For a folder of seeds, give mean and spread."""
    from set_jax.data import datasets
    from set_jax.output import scores, writers
    from set_jax.scoring import report

    if output:
        writers.check_writable(output, writers.format_of(output))
    gold = datasets.load(dataset, split)
    if output and datasets.holds(dataset, output):
        raise InputError("is also an input; write to another file", output)

    from set_jax import model_folder
    from set_jax.inference import evaluation

    seeds = model_folder.by_seed(model)
    if seeds and output:
        raise InputError("holds a run for each seed; --output needs one of them", model)
    first = next(iter(seeds.values()), model)
    report.check_schemes(gold[0].scheme, model_folder.scheme(first), model)
    if seeds:
        trackers = ((seed, load_tracker(context, run)) for seed, run in seeds.items())
        result = evaluation.over_seeds(trackers, dataset, split)
    else:
        grids = evaluation.predict(load_tracker(context, model), gold)
        if output:
            writers.write_evaluation(gold, grids, output)
        result = evaluation.score(grids, dataset, split)
    scores.print_scores(result, json)
