"""What the manual's pages hold: commands, Python snippets, links and headings."""

import re
import shlex
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from tiny_runs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = ("set-jax", "python", "pytest")


class Command(NamedTuple):
    """With what `uv run` is asked for, such as `("--extra", "ien")`, set apart."""

    words: list[str]
    uv_options: list[tuple[str, str]]
    is_inline: bool

    def __str__(self):
        return shlex.join(self.words)


@cache
def _tokens(page):
    """Every token, each followed by those within it."""
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def code(page):
    return [token.content for token in _tokens(page) if token.type == "code_inline"]


def snippets(page):
    return [token.content for token in _tokens(page) if token.info == "python"]


def links(page):
    targets = (token.attrGet("href") or token.attrGet("src") for token in _tokens(page))
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    tokens, found = _tokens(page), []
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in tokens[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.append(slug)
    return {f"{s}-{n}" if n else s for s in found for n in range(found.count(s))}


def commands(page):
    for token in _tokens(page):
        is_inline = token.type == "code_inline"
        if is_inline or (token.type in ("fence", "code_block") and token.info in ("", "sh")):
            for line in token.content.replace("\\\n", " ").splitlines():
                if any(program in line for program in PROGRAMS):
                    yield from _commands_in(line, is_inline)


def _commands_in(line, is_inline):
    """Optional parts, as in `[--quick]`, count as given. A count N is 1, and a host's number 0."""
    line = re.sub(r"\[(--[^]]*)\]", r"\1", line)
    line = re.sub(r"\$(?!T5X_DIR)\w+", "0", re.sub(r" N\b", " 1", line))
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in (*lexer, ";"):
        if word not in (";", "|", "&&", ">"):
            if words or not re.match(r"[A-Z_\d]+=", word):  # A variable of the environment.
                words.append(word)
            continue
        options = []
        if words[:2] == ["uv", "run"]:
            del words[:2]
            while words and words[0].startswith("--"):
                options.append((words.pop(0), words.pop(0)))
        if words and words[0] in PROGRAMS:
            yield Command(words, options, is_inline)
        words = []
