"""`set-jax track`."""

from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from set_jax.cli.options import Model, load_tracker, overrides
from set_jax.errors import InputError

if TYPE_CHECKING:
    from set_jax.data.readers.base import Record
    from set_jax.inference.batch import Tally
    from set_jax.procedure import Procedure

EXAMPLE = "set-jax track tea.txt --entities 'water,tea bag'"
READ_AHEAD = 64  # Procedures that are checked before the model loads.


def command(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(help="Files, folders, globs, or - for standard input.")],
    model: Model = "default",
    entities: Annotated[
        str | None, Option(help="Separated by commas; they replace a document's own.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help="table, jsonl, tsv, csv or html. By default, by the output's extension."),
    ] = None,
    output: Annotated[
        str | None,
        Option(help="A file, in place of standard output; or DIR/ for a batch job that resumes."),
    ] = None,
    input_format: Annotated[
        str | None,
        Option(help="text, markdown, json, html, jsonl, csv or tsv. By default, by extension."),
    ] = None,
    shard: Annotated[
        str | None, Option(help="I/N, counted from 0: this process's share of a batch job.")
    ] = None,
) -> None:
    """Track entities through your own documents. --gin.DECODING=KIND changes the decoding."""
    from set_jax.data import documents, sources
    from set_jax.inference import batch, identity, parts
    from set_jax.output import writers
    from set_jax.paths import to_path
    from set_jax.progress import console

    names = tuple(name.strip() for name in (entities or "").split(",") if name.strip()) or None
    path = to_path(output) if output else None
    if output and path and (output.endswith("/") or path.is_dir()):
        if format and writers.checked_format(format) != "jsonl":
            raise InputError(f"a batch job writes jsonl; for {format}, give a file", output)
        share = parts.Shard.parse("0/1" if shard is None else shard)
        found = sources.find(inputs, input_format, path)
        chosen = identity.of_model(model, overrides(context))
        load = partial(load_tracker, context, model)
        _report(batch.run(found, path, share, names, chosen, load), output)
        return
    if shard is not None:
        raise InputError("needs a folder to write to, as in --output tracked/", "--shard")
    records = documents.records(sources.find(inputs, input_format, path), names)
    format = writers.checked_format(format or (writers.format_of(path) if path else "table"))
    if path:
        writers.check_writable(path, format)
    guessed = 0

    def parsed(record: "Record") -> "Procedure":
        nonlocal guessed
        procedure = record.parse()
        guessed += not procedure.entities
        return procedure

    procedures = map(parsed, records)
    first = list(islice(procedures, READ_AHEAD))
    writers.write(load_tracker(context, model).track_all(chain(first, procedures)), format, path)
    if guessed:
        whose = "1 procedure" if guessed == 1 else f"{guessed:,} procedures"
        console.print(f"The model guessed the entities of {whose}; --entities names your own")


def _report(tally: "Tally", output: str) -> None:
    from set_jax.progress import console

    folder = output.rstrip("/")
    console.print(f"Tracked {tally.records - tally.errors:,} of {tally.records:,} into {folder}/")
    if tally.parts_left:
        console.print(f"Parts that other shards have yet to write: {tally.parts_left:,}")
    else:
        console.print("Every part of the job is written")
    if tally.errors:
        console.print(f"Bad records: {tally.errors:,}, listed in {folder}/errors/")
        console.print("Once they are mended, track them into another folder")
        raise typer.Exit(1)
