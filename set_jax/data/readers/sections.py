"""Divides a document's blocks into sections: of steps, supplies, tools or notes."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from set_jax.data.readers.blocks import LABEL, Block, Role, is_note, role_of, without_marker
from set_jax.data.readers.ingredients import starts_with_amount
from set_jax.data.readers.sentences import ends_sentence, gives_order, is_instruction
from set_jax.data.readers.titles import has_title

_CHILDLESS = sys.maxsize  # An indentation that no item can pass.
_ASIDE = re.compile(r"\W*(?:note|tip|hint|caution|warning)\W*", re.IGNORECASE)


class Section(NamedTuple):
    role: Role | None
    blocks: list[Block]


def sections_of(blocks: Sequence[Block]) -> list[Section]:
    sections = list(_sections([*_without_asides(blocks[1:] if has_title(blocks) else blocks)]))
    if not any(section.role == "steps" for section in sections):
        sections = list(_with_steps_set_apart(sections))
    return list(_with_steps_resumed(sections))


def _without_asides(blocks: Sequence[Block]) -> Iterator[Block]:
    """A "Tip:" above its text opens no section of notes if the steps go on after it."""
    starts = [
        i for i, block in enumerate(blocks) if not i or block.kind == "heading" or block.number
    ]
    for start, end in pairwise([*starts, len(blocks)]):
        label, *under = blocks[start:end]
        if (
            under
            and label.kind == "heading"
            and label.level >= LABEL
            and _ASIDE.fullmatch(label.text)
        ):
            if end < len(blocks) and blocks[end].number:
                continue
            if under[0].kind != "item" and any(gives_order(block.text) for block in under[1:]):
                start += 2
        yield from blocks[start:end]


def _sections(blocks: Sequence[Block]) -> Iterator[Section]:
    """A heading that names no role takes that of the heading that it is under."""
    above: list[tuple[int, Role | None]] = []
    section = Section(None, [])
    for index, block in enumerate(blocks):
        if block.kind != "heading":
            section.blocks.append(block)
            continue
        yield section
        while above and above[-1][0] >= block.level:
            above.pop()
        text, number = without_marker(block.text)
        role, outer = role_of(block.text), above[-1][1] if above else None
        is_counted = outer == "steps" or block.text.lower().startswith("step")
        if number and (role is None or (role == "notes" and is_counted)):  # "Step 4: Storage"
            role = "steps"
        above.append((block.level, role or outer))
        section = Section(above[-1][1], [])
        is_bare = all(after.kind == "heading" for after in blocks[index + 1 : index + 2])
        is_step = is_bare or ends_sentence(text) or (" " in text and gives_order(text))
        if number and text and not role_of(text) and is_step:
            section.blocks.append(Block("item", text, _CHILDLESS, number))
    yield section


def _with_steps_resumed(sections: Sequence[Section]) -> Iterator[Section]:
    """An item that goes on with the steps' count is a step, whatever heading came between.

    So is a numbered order under a heading such as "Purpose", if no other section has the steps.
    """
    has_steps = any(
        role == "steps" or (not role and any(b.number or gives_order(b.text) for b in blocks))
        for role, blocks in sections
    )
    step_role: Role | None = None
    due: dict[int, str] = {}  # The next step's number, by indentation.
    for role, blocks in sections:
        start, own = 0, dict[int, str]()
        for index, block in enumerate(blocks):
            if not block.number[:1].isdigit():
                continue
            goes_on = due.get(block.level) == block.number != own.get(block.level)
            opens = role == "notes" and not (has_steps or due or own) and gives_order(block.text)
            if role not in (None, "steps") and (goes_on or opens):
                yield Section(role, blocks[:index])
                role, start = step_role, index
            if role in (None, "steps"):
                step_role, own = role, due
            prefix, dot, last = block.number.rpartition(".")
            own[block.level] = f"{prefix}{dot}{int(last[-9:]) + 1}"
        yield Section(role, blocks[start:])


def _with_steps_set_apart(sections: Sequence[Section]) -> Iterator[Section]:
    """Where no heading announces the steps, they may follow the ingredients directly."""
    has_list = any(section.role == "supplies" for section in sections)
    for role, blocks in sections:
        if role is None and not has_list:
            blocks = [block for block in blocks if block.number or not is_note(block.text)]
            listed = list(takewhile(_is_supply, blocks))
            amounts = sum(starts_with_amount(block.text) for block in listed)
            if amounts >= max(2, len(listed) / 2) and len(listed) < len(blocks):
                role, has_list = "supplies", True
        if role in ("supplies", "tools"):
            count = _supply_count(blocks)
            yield Section(role, blocks[:count])
            role, blocks = None, blocks[count:]
        yield Section(role, blocks)


def _is_supply(block: Block) -> bool:
    return not (block.number or ends_sentence(block.text) or is_instruction(block.text))


def _supply_count(blocks: Sequence[Block]) -> int:
    for index, block in enumerate(blocks):
        if not index or starts_with_amount(block.text):
            continue
        starts_list = block.number == "1" or (block.number and not blocks[index - 1].number)
        is_sentence = ends_sentence(block.text) and block.kind != "item"
        if starts_list or is_sentence or is_instruction(block.text):
            return index
    return len(blocks)
