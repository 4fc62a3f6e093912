"""`set-jax train`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from set_jax.cli.options import overrides

if TYPE_CHECKING:
    from set_jax.experiment import Experiment

EXAMPLE = "set-jax train --gin_file=propara_small.gin --model_dir runs/small"


def command(
    context: typer.Context,
    gin_file: Annotated[
        list[str], Option("--gin_file", help="A path, or a shipped file's name. Later ones win.")
    ],
    model_dir: Annotated[Path, Option("--model_dir", help="The run's folder.")],
    gin_search_paths: Annotated[
        str, Option("--gin_search_paths", help="Folders of gin files, separated by commas.")
    ] = "",
    seeds: Annotated[
        int | None,
        Option(min=1, help="Train from this many seeds, and print the mean and spread on dev."),
    ] = None,
) -> None:
    """Train a model, or resume training. --gin.NAME=VALUE changes a setting."""
    from set_jax import experiment
    from set_jax.data import datasets

    folders = [Path(folder) for folder in gin_search_paths.split(",") if folder]
    settings = experiment.load(gin_file, overrides(context), folders)
    datasets.load(settings.dataset, "train")  # Bad data fails before the slow imports.

    from set_jax import runtime
    from set_jax.training import run

    runtime.keep_freed_memory()
    runtime.cache_compilations()
    if seeds is None:
        print(f"The model is in {run.train(settings, model_dir)}", file=sys.stderr)
    else:
        _train_seeds(settings, model_dir, seeds)


def _train_seeds(settings: "Experiment", folder: Path, count: int) -> None:
    from set_jax.inference import evaluation
    from set_jax.inference.tracker import Tracker
    from set_jax.output import scores
    from set_jax.training import seeds

    models = seeds.train(settings, folder, count)
    trackers = ((seed, Tracker.load(model)) for seed, model in models.items())
    scores.print_scores(evaluation.over_seeds(trackers, settings.dataset, "dev"), as_json=False)
    print(f"The models are in {folder}", file=sys.stderr)
