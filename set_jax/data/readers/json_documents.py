"""JSON Lines, JSON files and the JSON-LD of web pages."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from set_jax.data import json_values
from set_jax.data.lines import MAX_LINE, checked
from set_jax.data.readers import schema_org
from set_jax.data.readers.base import Document, Record
from set_jax.errors import InputError
from set_jax.procedure import Procedure

# The keys of ProPara's `grids.v1.*.json`, and ours.
_PROPARA_KEYS = {"para_id": "id", "sentence_texts": "steps", "participants": "entities"}
_SCRIPT_WRAPPING = re.compile(r"^\s*(?:(?://|/\*)?\s*<!\[CDATA\[(?:\s*\*/)?|<!--)")


def line_records(document: Document) -> Iterator[Record]:
    for number, line in enumerate(document.lines(), 1):
        if not line.isspace():
            yield Record(document.source, number, partial(_parse_line, document, line, number))


def file_records(document: Document) -> Iterator[Record]:
    """A `.json` file often holds JSON Lines, as ProPara's do."""
    lines = iter(document.lines())
    head = list(islice(lines, 10))
    document = replace(document, lines=lambda: chain(head, lines))
    filled = [line for line in head if line.strip()]
    if len(filled) > 1 and all(line[0] == "{" for line in filled[:2]):
        yield from line_records(document)
        return
    value = _decode(document.text(MAX_LINE), document.source)
    items = value if isinstance(value, list) else [value]
    nodes = schema_org.find(value)
    if not nodes and items and not any(isinstance(i, dict) and "@type" not in i for i in items):
        cause = "has no schema.org Recipe or HowTo, and no object with `steps`"
        raise InputError(cause, document.source)
    yield from _node_records(document, nodes) if nodes else _own_records(document, items)


def page_records(document: Document) -> Iterator[Record]:
    page = LexborHTMLParser(document.text(MAX_LINE))
    values, faults = [], []
    for script in page.css('script[type*="ld+json" i]'):
        try:
            text = _SCRIPT_WRAPPING.sub("", script.text().strip())
            values.append(_decode(text, document.source, is_script=True))
        except InputError as error:  # Other blocks of a page are often broken, and do no harm.
            faults.append(f"; one of its JSON-LD blocks {error.cause}")
    if not (nodes := schema_org.find(values)):
        advice = faults[0] if faults else "; paste its steps into a text file"
        raise InputError(f"has no schema.org Recipe or HowTo in JSON-LD{advice}", document.source)
    # Two plug-ins of a site may each describe the same recipe.
    distinct = {json.dumps(node, sort_keys=True): node for node in nodes}
    yield from _node_records(document, list(distinct.values()))


def _ids(document: Document, count: int) -> Iterable[str]:
    return [document.name] if count == 1 else (f"{document.name}#{n + 1}" for n in range(count))


def _node_records(document: Document, nodes: list[schema_org.Node]) -> Iterator[Record]:
    for node, id in zip(nodes, _ids(document, len(nodes)), strict=True):
        parse = partial(schema_org.procedure_of, node, id, document.source)
        yield Record(document.source, None, parse)


def _own_records(document: Document, items: list[Any]) -> Iterator[Record]:
    for item, id in zip(items, _ids(document, len(items)), strict=True):
        yield Record(document.source, None, partial(_procedure_of, item, id, document.source, None))


def _parse_line(document: Document, line: str, number: int) -> Procedure:
    value = json_values.decode_line(checked(line, document.source, number), document.source, number)
    return _procedure_of(value, f"{document.name}:{number}", document.source, number)


def _procedure_of(value: Any, id: str, source: str, line: int | None) -> Procedure:
    if isinstance(value, dict) and "sentence_texts" in value:
        value = {ours: value.get(theirs) for theirs, ours in _PROPARA_KEYS.items()}
    elif isinstance(value, dict) and ("steps" not in value or "@type" in value):
        nodes = schema_org.find(value)
        if len(nodes) > 1:
            raise InputError(f"has {len(nodes)} recipes; give each its own line", source, line)
        if nodes:
            id = id if value.get("id") in (None, "") else str(value["id"])
            return schema_org.procedure_of(nodes[0], id, f"{source}:{line}" if line else source)
    return json_values.entry_of(value, id, source, line).procedure


def _decode(text: str, source: str, is_script: bool = False) -> Any:
    """Line breaks in strings are allowed, as web pages often have them."""
    decoder = json.JSONDecoder(strict=False)
    try:
        value = decoder.raw_decode(text.lstrip())[0] if is_script else decoder.decode(text)
        return json_values.shallow(value, text)
    except RecursionError:
        raise InputError(json_values.TOO_DEEP, source) from None
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON: {error.msg}, at column {error.colno}"
        raise InputError(cause, source, error.lineno) from None
    except ValueError as error:
        raise InputError(f"is not valid JSON: {error}", source) from None
