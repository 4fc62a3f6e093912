"""schema.org's Recipe and HowTo, in JSON-LD."""

import re
from collections.abc import Iterator
from typing import Any

from set_jax.data.readers import outline
from set_jax.data.readers.blocks import Block, blocks_of, is_label, on_one_line, without_marker
from set_jax.data.readers.markup import unescaped, without_formatting
from set_jax.procedure import Procedure

Node = dict[str, Any]

_STEP_KEYS = ("recipeInstructions", "step", "steps")
_SUPPLY_KEYS = ("recipeIngredient", "ingredients", "supply")


def find(value: Any) -> list[Node]:
    """The recipes and how-tos in JSON, wherever they lie, with references to other nodes filled."""
    named = {n["@id"]: n for n in _nodes(value) if isinstance(n.get("@id"), str) and len(n) > 1}

    def filled(item: Any) -> Any:
        is_reference = isinstance(item, dict) and list(item) == ["@id"]
        return named.get(str(item["@id"]), item) if is_reference else item

    return [
        node | {key: list(map(filled, _many(node.get(key)))) for key in _STEP_KEYS + _SUPPLY_KEYS}
        for node in _nodes(value)
        if is_procedure(node) and any(node.get(key) for key in _STEP_KEYS + _SUPPLY_KEYS)
    ]


def is_procedure(node: Node) -> bool:
    return "recipeInstructions" in node or bool(_types(node) & {"Recipe", "HowTo"})


def procedure_of(node: Node, id: str, source: str) -> Procedure:
    instructions: list[Any] = next((node[key] for key in _STEP_KEYS if node[key]), [])
    supplies: list[Any] = next((node[key] for key in _SUPPLY_KEYS if node[key]), [])
    if "HowTo" in _types(node):
        supplies = supplies + _many(node.get("tool"))
    blocks = list(_blocks(instructions))
    if len(blocks) == 1:  # Some sites put the whole method in one step.
        blocks = [Block("paragraph", blocks[0].text)]
    return outline.listed_procedure(id, outline.steps_of(blocks), list(_names(supplies)), source)


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _nodes(child)


def _many(value: Any) -> list[Any]:
    if isinstance(value, dict) and "@list" in value:
        value = value["@list"]
    return value if isinstance(value, list) else [] if value is None else [value]


def _types(node: Node) -> set[str]:
    """`schema:Recipe` and `https://schema.org/Recipe` are both `Recipe`."""
    return {re.split("[/:]", str(name))[-1] for name in _many(node.get("@type"))}


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return _text(value.get("text") or value.get("@value") or value.get("name") or "")
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    return without_formatting(unescaped(value)).strip() if isinstance(value, str) else ""


def _blocks(instructions: Any) -> Iterator[Block]:
    for item in _in_order(_many(instructions)):
        if isinstance(item, list):
            yield from _blocks(item)
        elif not isinstance(item, dict):
            for block in blocks_of(_text(item).splitlines()):
                yield block._replace(kind="line") if block.kind == "paragraph" else block
        elif "HowToTip" in _types(item):
            continue
        elif inner := item.get("itemListElement") or item.get("item") or item.get("steps"):
            blocks = list(_blocks(inner))
            if "HowToStep" in _types(item):  # Its directions make one step.
                text = " ".join(block.text for block in blocks) or _text(item)
                blocks = [Block("item", text)] if text else []
            yield from blocks
        else:
            text = on_one_line(_text(item))
            if (text := without_marker(text)[0]) and not is_label(text):
                yield Block("item", text)


def _in_order(items: list[Any]) -> list[Any]:
    """By `position`, if each item has one of its own."""
    positions = [str(item.get("position")) if isinstance(item, dict) else "" for item in items]
    if all(re.fullmatch(r"\d{1,9}", p) for p in positions) and len(set(positions)) == len(items):
        return sorted(items, key=lambda item: int(item["position"]))
    return items


def _names(supplies: Any) -> Iterator[str]:
    for item in _many(supplies):
        if isinstance(item, list):
            yield from _names(item)
        elif isinstance(item, dict) and (inner := item.get("itemListElement") or item.get("item")):
            yield from _names(inner)
        else:
            name = item.get("name", item) if isinstance(item, dict) else item
            yield from (without_marker(line.strip())[0] for line in _text(name).splitlines())
