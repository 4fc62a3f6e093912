"""Users' documents, each read by the reader for its format."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from set_jax.data import sources
from set_jax.data.lines import ReadError
from set_jax.data.readers import json_documents, markdown, plain_text, tables
from set_jax.data.readers.base import Document, Record
from set_jax.errors import InputError
from set_jax.procedure import Procedure

_READERS: dict[str, Callable[[Document], Iterator[Record]]] = {
    "text": plain_text.records,
    "markdown": markdown.records,
    "json": json_documents.file_records,
    "html": json_documents.page_records,
    "jsonl": json_documents.line_records,
    "csv": tables.records,
    "tsv": tables.records,
}


def read(
    path: str | Path, entities: Iterable[str] | None = None, format: str | None = None
) -> Iterator[Procedure]:
    """The procedures of a file, a folder, a glob or `-`, read as they are needed.

    `entities` replaces the documents' own, and `format` their extensions.
    """
    if isinstance(entities, str):
        example = [name.strip() for name in entities.split(",")]
        raise InputError(f"`entities` must be a list of names, such as {example}")
    names = None if entities is None else tuple(entities)
    return (record.parse() for record in records(sources.find([path], format), names))


def records(
    documents: Iterable[Document], entities: tuple[str, ...] | None = None
) -> Iterator[Record]:
    """The same records on every run: what spoils the rest of a file is one bad record."""
    for document in documents:
        for record in _records_of(document):
            if entities is not None:
                record = record._replace(parse=partial(_with_entities, record, entities))
            yield record


def _records_of(document: Document) -> Iterator[Record]:
    record = None
    try:
        for record in _READERS[document.format](document):
            yield record
        if record is None:
            raise InputError("has no procedures", document.source)
    except ReadError:
        raise
    except InputError as error:
        yield Record.bad(document.source, error)


def _with_entities(record: Record, entities: tuple[str, ...]) -> Procedure:
    return replace(record.parse(), entities=entities, are_supplies=False)
