"""Finds the documents that files, folders, globs and standard input stand for."""

import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from set_jax.data.lines import file_lines, reporting_read_errors, stream_lines
from set_jax.data.readers.base import Document
from set_jax.errors import InputError
from set_jax.paths import absolute, to_path

STDIN = "-"
EXTENSIONS = {
    "text": (".txt", ".text"),
    "markdown": (".md", ".markdown"),
    "json": (".json", ".jsonld"),
    "html": (".html", ".htm"),
    "jsonl": (".jsonl", ".ndjson"),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
}
SNIFFED_LINES = 20

_FORMATS = {extension: format for format, own in EXTENSIONS.items() for extension in own}
_WILDCARD = re.compile(r"[*?[]")
_SIGNS = {
    "json": r'\A\s*(?:\{\s*["}]|\[\s*[{\]])',
    "html": r"(?i)\A\s*<(?:!doctype|html|head|body|script|meta|\?xml)",
    "markdown": r"(?m)\A---$|^#{1,6} |^\*\*\w",
    "tsv": r"\A\d+\t\d+\t",
}

_log = logging.getLogger(__name__)


def find(
    names: Iterable[str | Path], format: str | None = None, output: Path | None = None
) -> list[Document]:
    """In the order given, and within a folder or a glob, by name. A bad path is refused here.

    `format` takes the place of the files' extensions. Nothing is taken from within `output`.
    """
    if format and format.lower() not in EXTENSIONS:
        raise InputError(f"there is no input format {format!r}; use one of {', '.join(EXTENSIONS)}")
    format = format and format.lower()
    documents = []
    for name in names:
        if name == STDIN:
            lines = stream_lines(sys.stdin.buffer, "stdin")
            documents.append(_streamed(lines, "stdin", "stdin", format))
            continue
        path = to_path(name)
        with reporting_read_errors(path):
            documents += _documents_at(path, format, absolute(output) if output else None)
    return documents


def _documents_at(path: Path, format: str | None, output: str | None) -> list[Document]:
    if path.is_dir():
        base, files = path, list(_walk(path))
    elif not path.exists() and _WILDCARD.search(str(path)):
        base = next(parent for parent in path.parents if not _WILDCARD.search(str(parent)))
        matches = sorted(base.glob(_within(base, path)), key=str)
        visible = [m for m in matches if not re.search(r"(^|/)\.[^./]", _within(base, m))]
        files = list(dict.fromkeys(file for match in visible for file in _walk(match)))
    else:
        path.stat()
        _check_not_output(path, output)
        return [_document(path, path.name, format or _format_of(path))]
    _check_not_output(base, output)
    if output and not absolute(base).startswith(f"{output}/"):
        files = [file for file in files if not absolute(file).startswith(f"{output}/")]
    known = {file: own for file in files if (own := _format_of(file) or format)}
    for file in known:
        _check_not_output(file, output)
    if not known:
        raise InputError(f"has no documents; they end in {', '.join(_FORMATS)}", path)
    if others := [file for file in files if file not in known]:
        _log.warning("Passed over %d of no known format, such as %s", len(others), others[0])
    return [
        _document(file, _within(base, file), format or own)
        for file, own in known.items()
        if not (file.name == "answers.tsv" and file.with_name("sentences.tsv") in known)
    ]


def _walk(path: Path) -> Iterator[Path]:
    """Hidden files and links to folders are left out."""
    if not path.is_dir():
        yield path
    else:
        for child in sorted(path.iterdir(), key=str):
            if not child.name.startswith(".") and not (child.is_symlink() and child.is_dir()):
                yield from _walk(child)


def _within(folder: Path, path: Path) -> str:
    return "/".join(path.parts[len(folder.parts) :])


def _check_not_output(path: Path, output: str | None) -> None:
    if output and absolute(path) == output:
        raise InputError("is also an input; write to another file or folder", path)


def _format_of(path: Path) -> str | None:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def _document(path: Path, name: str, format: str | None) -> Document:
    name = os.fsencode(name).decode(errors="backslashreplace")  # It is written out, as an id.
    if not path.is_file():  # A pipe, as from `<(zcat ...)`.
        return _streamed(file_lines(path), name, str(path), format)
    if format is None and path.suffix:
        cause = f"is not a {', '.join(_FORMATS)} file; if it is one, give --input-format"
        raise InputError(cause, path)
    lines = partial(file_lines, path)
    document = Document(name, str(path), format or _sniffed(islice(lines(), SNIFFED_LINES)), lines)
    if path.name == "sentences.tsv" and (answers := path.with_name("answers.tsv")).is_file():
        return replace(document, answers=_document(answers, answers.name, "tsv"))
    return document


def _streamed(lines: Iterator[str], name: str, source: str, format: str | None) -> Document:
    head = list(islice(lines, SNIFFED_LINES))
    return Document(name, source, format or _sniffed(head), lambda: chain(head, lines), True)


def _sniffed(head: Iterable[str]) -> str:
    text = "".join(line[:1000] for line in head)
    return next((format for format, sign in _SIGNS.items() if re.search(sign, text)), "text")
