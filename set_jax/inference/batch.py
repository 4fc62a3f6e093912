"""Tracks a corpus into a folder of parts, in a way that survives being killed."""

import json
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from set_jax.data import documents as reading
from set_jax.data.lines import file_lines
from set_jax.data.readers.base import Document, Record
from set_jax.errors import InputError
from set_jax.inference import identity, parts, pipeline
from set_jax.inference.job_folder import JobFolder
from set_jax.inference.parts import Shard
from set_jax.output import writers
from set_jax.output.atomic import open_atomically, reporting_write_errors
from set_jax.procedure import Grid
from set_jax.progress import ProgressBar

if TYPE_CHECKING:
    from set_jax.inference.tracker import Tracker


class Tally(NamedTuple):
    records: int  # Of this shard, the bad ones included.
    errors: int
    parts_left: int  # To other shards.


def run(
    documents: Sequence[Document],
    output: Path,
    shard: Shard,
    entities: tuple[str, ...] | None,
    model: Mapping[str, Any],
    load: Callable[[], "Tracker"],
) -> Tally:
    """Writes those parts of this shard that the folder lacks.

    `model` is the `identity.of_model` that `load` opens. It is loaded only if there is work to do.
    """
    folder = JobFolder(output, shard)
    with folder.claimed(), tempfile.TemporaryDirectory(prefix="set-jax-") as scratch:
        documents = [_stored(each, scratch, n) for n, each in enumerate(documents)]
        sizes = parts.sizes(sum(1 for _ in reading.records(documents)))
        job = {**identity.of_corpus(documents, sum(sizes), entities, shard.total), **model}
        folder.check(job)
        own, finished = list(filter(shard.owns, range(len(sizes)))), folder.finished_parts()
        total = sum(sizes[part] for part in own)
        if wanted := {part: sizes[part] for part in own if part not in finished}:
            tracker = load()
            folder.begin(job)
            records = reading.records(documents, entities)
            chunks = _chunks(records, sizes, wanted, tracker.chunk_size)
            with ProgressBar("tracking", total, total - sum(wanted.values())) as progress:
                _write_parts(tracker.track_all, chunks, wanted, folder, progress)
        left = set(range(len(sizes))) - folder.finished_parts()
        return Tally(total, folder.count_errors(), len(left))


def _stored(document: Document, folder: str, number: int) -> Document:
    """A job reads its input more than once, so it keeps a copy of a stream."""
    if not document.is_stream:
        return document
    path = Path(folder, str(number))
    with (
        reporting_write_errors(path),
        path.open("w", encoding="utf-8", errors="surrogateescape") as file,
    ):
        file.writelines(document.lines())
    return replace(document, lines=partial(file_lines, path), is_stream=False)


def _chunks(
    records: Iterator[Record], sizes: Sequence[int], wanted: Container[int], chunk_size: int
) -> Iterator[list[Record]]:
    """No chunk spans two parts, so a part is computed alike however the job is split or resumed."""
    for part, size in enumerate(sizes):
        for start in range(0, size, chunk_size):
            chunk = list(islice(records, count := min(chunk_size, size - start)))
            if len(chunk) < count:
                raise InputError("the input changed during the job; put it back, or start anew")
            if part in wanted:
                yield chunk


def _write_parts(
    predict: pipeline.Predict,
    chunks: Iterable[list[Record]],
    sizes: Mapping[int, int],
    folder: JobFolder,
    progress: ProgressBar,
) -> None:
    with closing(pipeline.overlapped(partial(pipeline.outcomes, predict), chunks)) as results:
        outcomes = chain.from_iterable(results)
        for part, size in sizes.items():
            name = parts.name_of(part)
            grids = _without_errors(islice(outcomes, size), folder.errors / name, progress)
            writers.write(grids, "jsonl", folder.path / name)


def _without_errors(
    outcomes: Iterable[pipeline.Outcome], errors_path: Path, progress: ProgressBar
) -> Iterator[Grid]:
    """The errors are written before the last grid's part can appear, so no kill loses them."""
    errors = []
    for record, result in outcomes:
        if isinstance(result, Grid):
            yield result
        else:
            line = result.line or record.line
            errors.append({"file": record.source, "line": line, "cause": result.cause})
        progress.advance()
    if errors:
        with open_atomically(errors_path) as file:
            file.writelines(json.dumps(error) + "\n" for error in errors)
