"""Plain text: one procedure, as a step a line, a list or running prose."""

import re
from collections.abc import Iterator
from itertools import pairwise

from set_jax.data.readers import outline
from set_jax.data.readers.base import Document, Record
from set_jax.data.readers.blocks import blocks_of, role_of
from set_jax.procedure import Procedure

_BARE_NUMBER = re.compile(r"\s*(\d{1,4})\s+(?=[A-Z])")
_SECTION = re.compile(r"\d\d?(?:\.0?)?\s+[A-Z][^.]{0,60}")
_CLAUSE = re.compile(r"^\s*\d\d?(?:\.[1-9]\d?)+(?=\s+[A-Z])")


def records(document: Document) -> Iterator[Record]:
    yield Record(document.source, None, lambda: _parse(document))


def _parse(document: Document) -> Procedure:
    lines = outline.body_of(document).split("\n")
    return outline.procedure_of(blocks_of(_with_plain_markers(_with_sections(lines))), document)


def _with_sections(lines: list[str]) -> list[str]:
    """In a formal procedure, "5. Procedure" is a heading, and "5.1 Rinse it" one of its steps."""
    titles = {line: line.split(maxsplit=1)[1] for line in lines if _SECTION.fullmatch(line)}
    filled = pairwise(filter(str.strip, lines))
    if not any(role_of(titles.get(a, "")) == "steps" and _CLAUSE.match(b) for a, b in filled):
        return lines
    return [
        f"## {titles[line]}" if line in titles else _CLAUSE.sub(r"\g<0>.", line) for line in lines
    ]


def _with_plain_markers(lines: list[str]) -> list[str]:
    """Some markers show only by their habit. Alone, they are "2 Eggs" or "*A footnote"."""
    if sum(line.startswith("*") for line in lines) > 1:
        lines = [re.sub(r"^\*(?=\w)", "* ", line) for line in lines]
    alone = [line.strip() for line in lines if line.strip().isdigit()]
    if len(alone) > 1 and alone == [str(number + 1) for number in range(len(alone))]:
        return [f"{line.rstrip()}." if line.strip().isdigit() else line for line in lines]
    matches = list(map(_BARE_NUMBER.match, lines))
    numbers = [int(match[1]) for match in matches if match]
    counts = numbers == list(range(1, len(numbers) + 1))
    if not counts or len(numbers) < max(2, sum(bool(line.strip()) for line in lines) - 1):
        return lines
    return [
        f"{match[1]}. {line[match.end() :]}" if match else line
        for line, match in zip(lines, matches, strict=True)
    ]
