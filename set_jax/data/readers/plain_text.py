"""Plain text: one procedure, as a step a line, a list or running prose."""

import re
from collections.abc import Iterator

from set_jax.data.readers import outline
from set_jax.data.readers.base import Document, Record
from set_jax.data.readers.blocks import blocks_of
from set_jax.procedure import Procedure

_BARE_NUMBER = re.compile(r"\s*(\d{1,4})\s+(?=[A-Z])")


def records(document: Document) -> Iterator[Record]:
    yield Record(document.source, None, lambda: _parse(document))


def _parse(document: Document) -> Procedure:
    blocks = blocks_of(_with_plain_markers(outline.body_of(document).split("\n")))
    return outline.procedure_of(blocks, document)


def _with_plain_markers(lines: list[str]) -> list[str]:
    """Some markers show only by their habit. Alone, they are "2 Eggs" or "*A footnote"."""
    if sum(line.startswith("*") for line in lines) > 1:
        lines = [re.sub(r"^\*(?=\w)", "* ", line) for line in lines]
    matches = list(map(_BARE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    counts = numbers == list(range(1, len(numbers) + 1))
    if not counts or len(numbers) < max(2, sum(bool(line.strip()) for line in lines) - 1):
        return lines
    return [
        f"{match[1]}. {line[match.end() :]}" if match else line
        for line, match in zip(lines, matches, strict=True)
    ]
