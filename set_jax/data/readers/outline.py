"""Finds the steps and the ingredients among a document's blocks."""

import re
from collections.abc import Iterator, Sequence

from set_jax.data.readers.base import Document
from set_jax.data.readers.blocks import (
    FIRST_NUMBERS,
    Block,
    is_label,
    is_note,
    without_marker,
)
from set_jax.data.readers.ingredients import entities_of, starts_with_amount
from set_jax.data.readers.sections import Section, sections_of
from set_jax.data.readers.sentences import (
    ends_sentence,
    gives_order,
    is_instruction,
    split_sentences,
)
from set_jax.errors import InputError
from set_jax.procedure import MAX_ENTITIES, MAX_STEPS, MAX_TEXT_BYTES, Procedure

# A document may be larger than its procedure, by its notes and markup.
MAX_CHARACTERS = 2 * MAX_TEXT_BYTES
MAX_LINES = 10 * MAX_STEPS
PROSE_SENTENCES = 3  # Lines that average more sentences than this are paragraphs, not steps.

_INNER_NUMBER = re.compile(r"(?<=[.!?;]) +(?:[Ss]tep )?(\d{1,4})[.):] +")
_FRONT_MATTER = re.compile(
    r"\A\s*(---|\+\+\+)[ \t]*\n(?=\s*(?:#|[\w\"-]+ ?[:=])).*?^(?:\1|\.\.\.)[ \t]*$", re.S | re.M
)


def body_of(document: Document) -> str:
    """The text of a document that holds one procedure, without its front matter."""
    return _FRONT_MATTER.sub("", document.text(MAX_CHARACTERS, MAX_LINES)).replace("\xa0", " ")


def procedure_of(blocks: Sequence[Block], document: Document) -> Procedure:
    sections = sections_of(blocks)
    supplies, tools = (
        [line for each in sections if each.role == role for line in _listed(each.blocks)]
        for role in ("supplies", "tools")
    )
    sections = [Section(role, _without_remarks(blocks)) for role, blocks in sections]
    steps = steps_of(_step_blocks(sections))
    return listed_procedure(document.name, steps, supplies or tools, document.source)


def listed_procedure(
    id: str, steps: Sequence[str], ingredients: Sequence[str], source: str
) -> Procedure:
    procedure = Procedure(id, tuple(steps), source=source)  # Refuses one past the limits first.
    if len(ingredients) > 10 * MAX_ENTITIES:
        cause = f"lists {len(ingredients):,} ingredients; the limit is {MAX_ENTITIES:,} entities"
        raise InputError(cause, source)
    return Procedure(
        id, procedure.steps, entities_of(ingredients, steps), source, are_supplies=True
    )


def steps_of(blocks: Sequence[Block]) -> list[str]:
    """An item or a line is a step, and so is each sentence of running prose."""
    blocks = [
        block
        for block in blocks
        if block.kind != "heading" and not (not block.number and is_note(block.text))
    ]
    unlisted = {block: _prose_steps(block.text) for block in blocks if block.kind != "item"}
    counts = [len(sentences) for sentences in unlisted.values()]
    is_prose = (
        len(blocks) == 1
        or all(block.kind == "paragraph" for block in unlisted)
        or sum(counts) > PROSE_SENTENCES * len(counts)
        or max(counts) > 2 * PROSE_SENTENCES
    )
    steps: list[list[str]] = []
    parent: Block | None = None
    for block in blocks:
        if block.kind != "item":
            parent = None
            is_split = is_prose or (block.kind == "paragraph" and len(unlisted[block]) > 1)
            steps += [[text] for text in (unlisted[block] if is_split else [block.text])]
        elif parent and block.level > parent.level and not block.number:
            steps[-1].append(block.text)
        elif is_label(block.text):  # "For the sauce:", whose items are steps of their own.
            parent = None
        else:
            parent = block
            steps += [[text] for text in _run_on_items(block)]
    return [" ".join(step) for step in steps]


def _run_on_items(item: Block) -> Iterator[str]:
    """A numbered list may be all on one line: "1. Boil it. 2. Pour it."."""
    start, number = 0, item.number
    for match in _INNER_NUMBER.finditer(item.text):
        if number == str(int(match[1]) - 1):
            yield item.text[start : match.start()]
            start, number = match.end(), match[1]
    yield item.text[start:]


def _prose_steps(text: str) -> list[str]:
    sentences = (without_marker(sentence)[0] for sentence in split_sentences(text))
    return [sentence for sentence in sentences if sentence and not is_note(sentence)]


def _listed(blocks: Sequence[Block]) -> list[str]:
    """The lines of a list, without the names of its groups or the remarks under its items."""
    if not (items := [block for block in blocks if block.kind == "item"]):
        return [block.text for block in blocks if not is_note(block.text)]
    top = min(item.level for item in items)
    items = [item for item in items if item.level == top or not ends_sentence(item.text)]
    return [
        item.text
        for item, following in zip(items, [*items[1:], items[-1]], strict=True)
        if (following.level <= item.level or starts_with_amount(item.text))
        and not is_note(item.text)
    ]


def _without_remarks(blocks: list[Block]) -> list[Block]:
    """A paragraph before or after a numbered list is a step only if it gives an order."""
    items = [index for index, block in enumerate(blocks) if block.number]
    if len(items) < 2 or blocks[items[0]].number.lower() not in FIRST_NUMBERS:
        return blocks
    return [
        block
        for index, block in enumerate(blocks)
        if items[0] < index < items[-1] or block.kind != "paragraph" or gives_order(block.text)
    ]


def _step_blocks(sections: Sequence[Section]) -> list[Block]:
    """All that follows the heading of the steps, or else the ingredients, or else the preamble."""
    for opening in ("steps", "supplies", "tools"):
        roles = [section.role for section in sections]
        start = roles.index(opening) if opening in roles else len(roles)
        if any(role in (None, "steps") and blocks for role, blocks in sections[start:]):
            later = [b for role, bs in sections[start:] if role in (None, "steps") for b in bs]
            if opening != "steps":
                later = _without_preamble(later)
            return [*_early_steps(sections, start), *later]
    return _without_preamble([b for role, blocks in sections if not role for b in blocks])


def _early_steps(sections: Sequence[Section], start: int) -> Iterator[Block]:
    """Numbered items; and past the preamble and the supplies, sections that mostly give orders."""
    lists = (
        i for i, each in enumerate(sections[: start + 1]) if each.role in ("supplies", "tools")
    )
    listed = max(lists, default=0)
    for index, (role, blocks) in enumerate(sections[:start]):
        if role is None:
            are_orders = 2 * sum(gives_order(block.text) for block in blocks) >= len(blocks)
            yield from (
                block for block in blocks if block.number or (are_orders and index > listed)
            )


def _is_listed_step(block: Block) -> bool:
    is_clause = block.text[0].isupper() or is_instruction(block.text)
    return block.kind == "item" and " " in block.text and is_clause


def _without_preamble(blocks: Sequence[Block]) -> list[Block]:
    """What comes before a list of steps introduces it, unless it gives orders itself."""
    blocks = [block for block in blocks if block.number or not is_note(block.text)]
    start = next((i for i, block in enumerate(blocks) if block.number), None)
    if start is None:
        start = next((i for i, block in enumerate(blocks) if block.kind == "item"), 0)
        listed = blocks[start:]
        if len(listed) <= start or not all(map(_is_listed_step, listed)):
            return blocks
    elif blocks[start].number.lower() not in FIRST_NUMBERS:
        return blocks
    orders = (i for i, block in enumerate(blocks[:start]) if gives_order(block.text))
    return blocks[next(orders, start) :]
