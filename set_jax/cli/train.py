"""`set-jax train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from set_jax.cli.options import overrides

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
    print(f"The model is in {run.train(settings, model_dir)}", file=sys.stderr)
