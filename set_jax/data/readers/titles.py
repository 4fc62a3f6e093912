"""Tells a title with no markup from a first step."""

from collections.abc import Sequence

from set_jax.data.readers.blocks import Block, is_note
from set_jax.data.readers.ingredients import starts_with_amount
from set_jax.data.readers.sentences import ends_sentence, is_instruction

MAX_TITLE_WORDS = 15


def has_title(blocks: Sequence[Block]) -> bool:
    """A title is a first line with no full stop that is unlike the lines after it."""
    if len(blocks) < 2 or blocks[0].kind in ("heading", "item"):
        return False
    first, words = blocks[0], blocks[0].text.split()
    if ends_sentence(first.text) or len(words) > MAX_TITLE_WORDS:
        return False
    if starts_with_amount(first.text) and starts_with_amount(blocks[1].text):
        return False
    rest = blocks[1:]
    stands_apart = first.kind == "paragraph" and any(block.kind != "paragraph" for block in rest)
    if stands_apart or is_note(rest[0].text) or rest[0].kind == "heading":
        return not is_instruction(first.text) or _is_capitalised(first.text)
    if _is_capitalised(first.text) and not all(_is_capitalised(block.text) for block in rest):
        return True
    marked = sum(b.kind == "item" or ends_sentence(b.text) or b.text[-1] == ":" for b in rest)
    is_clause = is_instruction(first.text) or (first.kind == "line" and "the" in words)
    return (2 * marked >= len(rest) or starts_with_amount(rest[0].text)) and not is_clause


def _is_capitalised(text: str) -> bool:
    long_words = [word for word in text.split() if len(word) > 3 and word[0].isalpha()]
    return len(long_words) > 1 and all(word[0].isupper() for word in long_words)
