"""`set-jax train`."""

import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from set_jax.cli.options import overrides
from set_jax.errors import InputError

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
    multihost: Annotated[
        bool,
        Option("--multihost", help="Be one of several hosts. JAX finds them on TPUs and Slurm."),
    ] = False,
    address: Annotated[
        str | None, Option("--coordinator_address", help="Elsewhere: HOST:PORT of process 0.")
    ] = None,
    count: Annotated[
        int | None, Option("--process_count", min=1, help="The number of processes.")
    ] = None,
    index: Annotated[
        int | None, Option("--process_index", min=0, help="This one's number, from 0.")
    ] = None,
) -> None:
    """Train a model, or resume training. --gin.NAME=VALUE changes a setting."""
    from set_jax import experiment
    from set_jax.data import datasets

    _check_hosts(multihost, address, count, index)
    folders = [Path(folder) for folder in gin_search_paths.split(",") if folder]
    load = cache(lambda: experiment.load(gin_file, overrides(context), folders))
    if not multihost:  # Bad data fails before the slow imports. A host must join to tell its peers.
        datasets.load(load().dataset, "train")

    from set_jax import hosts, runtime
    from set_jax.progress import console
    from set_jax.training import preemption, run

    runtime.keep_freed_memory()
    runtime.configure_compiler()
    with hosts.joined(address, count, index) if multihost else nullcontext(), preemption.handled():
        settings = load()
        if seeds is None:
            console.print(f"The model is in {run.train(settings, model_dir)}")
        else:
            _train_seeds(settings, model_dir, seeds)


def _check_hosts(
    multihost: bool, address: str | None, count: int | None, index: int | None
) -> None:
    if not multihost and (address, count, index) != (None, None, None):
        raise InputError("the coordinator and the processes need --multihost")
    if address is not None and not re.fullmatch(r".+:\d{1,5}", address):
        raise InputError("write HOST:PORT", f"--coordinator_address={address}")
    if count is not None and index is not None and index >= count:
        raise InputError(f"must be from 0 to {count - 1}", f"--process_index={index}")


def _train_seeds(settings: "Experiment", folder: Path, count: int) -> None:
    from set_jax import hosts
    from set_jax.inference import evaluation
    from set_jax.inference.tracker import Tracker
    from set_jax.output import scores
    from set_jax.progress import console
    from set_jax.training import seeds

    models = seeds.train(settings, folder, count)
    trackers = ((seed, Tracker.load(model)) for seed, model in models.items())
    report = evaluation.over_seeds(trackers, settings.dataset, "dev")
    if hosts.leads():
        scores.print_scores(report, as_json=False)
    console.print(f"The models are in {folder}")
