"""`set-jax track`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from set_jax.cli.options import Model, load_tracker
from set_jax.errors import InputError

EXAMPLE = "set-jax track tea.txt --entities 'water,tea bag'"


def command(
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
    writers.write(load_tracker(context, model).track_all(procedures), format, output)
