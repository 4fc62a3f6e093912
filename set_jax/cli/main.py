"""The `set-jax` command. Each command imports only what it needs, so that `score` starts fast."""

import re
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from set_jax.errors import InputError

if TYPE_CHECKING:
    from set_jax.inference.tracker import Tracker

app = typer.Typer(
    help="Tells, for every entity and step of a procedure, whether it exists and where it is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Model = Annotated[
    str, Option(help="A model folder or a training run; default is the shipped model.")
]
Dataset = Annotated[str, Option(help="propara, or a folder of labelled JSON Lines.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
SPLIT_HELP = "train, dev (or validation) or test."


@app.command(epilog="Example: set-jax train --gin_file=propara_small.gin --model_dir runs/small")
def train(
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
    settings = experiment.load(gin_file, _overrides(context), folders)
    datasets.load(settings.dataset, "train")  # Bad data fails before the slow imports.

    from set_jax import runtime
    from set_jax.training import run

    runtime.keep_freed_memory()
    runtime.cache_compilations()
    print(f"The model is in {run.train(settings, model_dir)}", file=sys.stderr)


@app.command(epilog="Example: set-jax evaluate --dataset propara --split dev")
def evaluate(
    context: typer.Context,
    dataset: Dataset,
    split: Annotated[str, Option(help=SPLIT_HELP)],
    model: Model = "default",
    output: Annotated[Path | None, Option(help="Keep the predictions: .tsv or .jsonl.")] = None,
    json: Json = False,
) -> None:
    """Predict a split of a data set and score it."""
    from set_jax.data import datasets
    from set_jax.output import scores, writers
    from set_jax.progress import with_progress
    from set_jax.scoring import report

    if output:
        writers.format_of(output)
        writers.check_writable(output)
    procedures = [grid.procedure for grid in datasets.load(dataset, split)]
    if output and datasets.holds(dataset, output):
        raise InputError("is also an input; write to another file", output)
    predictions = _tracker(context, model).track_all(procedures)
    grids = list(with_progress(predictions, "predicting", len(procedures)))
    if output:
        writers.write(grids, writers.format_of(output), output)
    rows = [row for grid in grids for row in grid.rows()]
    sentence_level = datasets.has_sentence_level(dataset, split)
    result = report.score(datasets.answers(dataset, split), rows, sentence_level=sentence_level)
    scores.print_scores(result, json)


@app.command(epilog="Example: set-jax score predictions.tsv --dataset propara --split test")
def score(
    context: typer.Context,
    file: Annotated[Path, Argument(help="Predictions: six-column TSV, or our JSON Lines.")],
    dataset: Dataset,
    split: Annotated[str | None, Option(help=SPLIT_HELP)] = None,
    answers: Annotated[Path | None, Option(help="Gold answers, in place of a split.")] = None,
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
    sentence_level = split is not None and datasets.has_sentence_level(dataset, split)
    predicted = datasets.read_predictions(file, dataset)
    result = report.score(gold, predicted, sentence_level=sentence_level, source=file)
    scores.print_scores(result, json)


@app.command(epilog="Example: set-jax track tea.txt --entities 'water,tea bag'")
def track(
    context: typer.Context,
    inputs: Annotated[list[Path], Argument(help="Text files with a step a line, or JSON Lines.")],
    model: Model = "default",
    entities: Annotated[
        str | None, Option(help="Separated by commas; they replace a document's own.")
    ] = None,
    format: Annotated[
        str | None, Option(help="table, jsonl or tsv. By default, by the output's extension.")
    ] = None,
    output: Annotated[Path | None, Option(help="A file, in place of standard output.")] = None,
) -> None:
    """Track entities through your own documents. --gin.DECODING=KIND changes the decoding."""
    from set_jax.data import documents
    from set_jax.output import writers

    names = [name.strip() for name in (entities or "").split(",") if name.strip()]
    procedures = chain(*[documents.read(path, names or None) for path in inputs])
    format = writers.checked_format(format or (writers.format_of(output) if output else "table"))
    if output:
        if output.exists() and any(output.samefile(path) for path in inputs):
            raise InputError("is also an input; write to another file", output)
        writers.check_writable(output)
    writers.write(_tracker(context, model).track_all(procedures), format, output)


def _tracker(context: typer.Context, model: str) -> "Tracker":
    from set_jax import runtime
    from set_jax.inference.tracker import Tracker

    runtime.keep_freed_memory()
    return Tracker.load(model, **_overrides(context))


def _overrides(context: typer.Context) -> dict[str, Any]:
    from set_jax.experiment import parse_value

    overrides = {}
    for flag in context.obj:
        if not (match := re.fullmatch(r"--gin\.([^=]+)=(.+)", flag, re.DOTALL)):
            raise InputError("write a setting as --gin.NAME=VALUE", flag)
        overrides[match[1]] = parse_value(match[2])
    return overrides


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gin_flags = [argument for argument in arguments if argument.startswith("--gin.")]
    try:
        app([a for a in arguments if a not in gin_flags], prog_name="set-jax", obj=gin_flags)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
