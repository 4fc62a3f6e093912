"""Markdown: one procedure, found by its headings and lists."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile

from markdown_it import MarkdownIt
from markdown_it.token import Token

from set_jax.data.readers import outline
from set_jax.data.readers.base import Document, Record
from set_jax.data.readers.blocks import (
    SUBLABEL,
    Block,
    blocks_of,
    on_one_line,
    role_of,
    stray_numbers,
    without_marker,
)
from set_jax.data.readers.ingredients import is_only_amount
from set_jax.data.readers.markup import without_formatting
from set_jax.data.readers.sentences import ends_sentence
from set_jax.errors import InputError
from set_jax.procedure import Procedure

MAX_NESTING = 50  # The parser drops what lies deeper.

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]+)\]\]")


def records(document: Document) -> Iterator[Record]:
    yield Record(document.source, None, lambda: _parse(document))


def _parse(document: Document) -> Procedure:
    lines = _COMMENT.sub("", outline.body_of(document)).split("\n")
    for index in list(stray_numbers(lines)):  # Unescaped, each would be an empty item.
        lines[index] = re.sub(r"[.)]", r"\\\g<0>", lines[index])
    tokens = _parser().parse("\n".join(lines))
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        raise InputError("has lists or quotations nested too deep", document.source)
    return outline.procedure_of([b for b in _blocks(tokens) if b.text], document)


@cache
def _parser() -> MarkdownIt:
    """HTML stays text, and text that is merely indented is not taken for code."""
    options = {"html": False, "maxNesting": MAX_NESTING}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("code")


def _blocks(tokens: list[Token]) -> Iterator[Block]:
    """Quotations and code are passed over, as notes."""
    parents: list[Token] = []
    cells: list[str] = []
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            parents.append(token)
        elif token.nesting < 0:
            parents.pop()
            if token.tag == "tr":
                yield Block("item", ", ".join(dropwhile(is_only_amount, filter(None, cells))))
                cells = []
        if token.type != "inline" or any(parent.tag == "blockquote" for parent in parents):
            continue
        parent, lines = parents[-1], _text(token)
        text = on_one_line(lines)
        if parent.type == "heading_open":
            yield Block("heading", text, int(parent.tag[1]))
        elif parent.tag == "td":
            cells.append(text)
        elif items := [each for each in parents if each.tag == "li"]:
            if tokens[index - 2] is items[-1]:
                unmarked, inner_number = without_marker(text)
                yield Block("item", unmarked, len(items), items[-1].info or inner_number or "")
            else:  # A further paragraph of the item.
                yield Block("item", text, len(items) + 1)
        elif _is_all_bold(token) and not (ends_sentence(text) or role_of(text)):
            yield Block("heading", text, SUBLABEL)
        elif parent.tag == "p":
            yield from blocks_of(lines.split("\n"))


def _text(inline: Token) -> str:
    """Without markup, images or what is struck out."""
    pieces, struck = [], 0
    for child in inline.children or ():
        struck += child.nesting if child.tag == "s" else 0
        if child.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif child.type in ("text", "code_inline") and not struck:
            pieces.append(child.content)
    return without_formatting(_WIKI_LINK.sub(r"\1", "".join(pieces)))


def _is_all_bold(inline: Token) -> bool:
    children = [child for child in inline.children or () if child.type != "text" or child.content]
    return [child.type for child in children] == ["strong_open", "text", "strong_close"]
