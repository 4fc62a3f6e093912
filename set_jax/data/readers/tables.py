"""CSV and TSV with a step or a whole procedure in each row, and ProPara's `sentences.tsv`."""

import ast
import re
import unicodedata
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import msgspec

from set_jax.data.lines import checked
from set_jax.data.readers import outline
from set_jax.data.readers.base import Document, Record
from set_jax.data.readers.blocks import blocks_of, on_one_line, without_marker
from set_jax.data.readers.columns import Columns, Row, find_columns, rows_of, step_number
from set_jax.errors import InputError
from set_jax.procedure import MAX_STEPS, Procedure

HEAD_LINES = 50  # In which the header is looked for.
REMEMBERED_IDS = 10_000  # To notice a procedure whose rows are not together.

_STRING = r"""'(?:[^'\\]|\\[\\'ntrxuU])*+'|"(?:[^"\\]|\\[\\ntrxuU])*+\""""
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_STRING})(?:, ?|(?=\])))++\]")


def records(document: Document) -> Iterator[Record]:
    lines = iter(document.lines())
    head = list(islice(lines, HEAD_LINES))
    if not any(line.strip() for line in head):
        return
    checked(head[0], document.source, 1)
    columns = find_columns(head, document)
    rows = rows_of(chain(head, lines), columns, document.source)
    entities = _propara_entities(document.answers) if document.answers else {}
    recent: OrderedDict[str, None] = OrderedDict()
    for group in _groups(rows, columns):
        first = group[0]
        id, numbers = first.cell(columns.id), [step_number(r.cell(columns.number)) for r in group]
        if id in recent and not columns.is_whole and not {0, 1} & set(numbers):
            cause = f"the rows of {id!r} are not together; sort the table by procedure"
            yield Record.bad(document.source, InputError(cause, document.source, first.line))
            continue
        if id:
            recent[id] = None
        if len(recent) > REMEMBERED_IDS:
            recent.popitem(last=False)
        is_whole_file = columns.id is None and not columns.is_whole and first.is_first
        id = id or (document.name if is_whole_file else f"{document.name}:{first.line}")
        parse = partial(_parse, group, columns, id, entities.get(id, ()), document.source)
        yield Record(document.source, first.line, parse)


def _groups(rows: Iterable[Row], columns: Columns) -> Iterator[list[Row]]:
    """A procedure ends where the id changes, or where its step 1 comes again."""
    group: list[Row] = []
    has_step_one = False
    for row in rows:
        is_step_one = step_number(row.cell(columns.number)) == 1
        is_other = group and _id_key(row, columns) not in ("", _id_key(group[0], columns))
        if group and (columns.is_whole or is_other or (is_step_one and has_step_one)):
            yield group
            group, has_step_one = [], False
        has_step_one |= is_step_one
        if len(group) <= 2 * MAX_STEPS:  # `_parse` refuses this many.
            group.append(row)
    if group:
        yield group


def _id_key(row: Row, columns: Columns) -> str:
    """An id that is typed on every row is not always typed alike."""
    return unicodedata.normalize("NFKC", row.cell(columns.id)).casefold().rstrip(".")


def _parse(
    rows: list[Row], columns: Columns, id: str, known: Iterable[str], source: str
) -> Procedure:
    if len(rows) > 2 * MAX_STEPS:
        raise InputError(f"is past the limit of {MAX_STEPS:,} steps", source, rows[0].line)
    where = f"{source}:{rows[0].line}"
    for row in rows:
        checked("".join(row.cells), source, row.line)
        if any(cell.strip() for cell in row.cells[columns.width :]):
            cause = "has more cells than there are columns; put quotes around a step with"
            raise InputError(f"{cause} {columns.delimiter!r} in it", source, row.line)
        if row.cell(columns.number) and not row.cell(columns.text):
            raise InputError(f"has no text in step {row.cell(columns.number)}", source, row.line)
    numbers = [step_number(row.cell(columns.number)) for row in rows]
    if None not in numbers:
        rows = sorted(rows, key=lambda row: step_number(row.cell(columns.number)) or 0)
    cells = [cell for row in rows if (cell := row.cell(columns.text))]
    if columns.is_whole and cells:
        steps = _list(cells[0]) or outline.steps_of(blocks_of(re.split(r"[\n|]", cells[0])))
    else:
        steps = [without_marker(on_one_line(cell))[0] or cell for cell in cells]
    names = [*known, *(name for row in rows for name in _items(row.cell(columns.entities), ","))]
    if names:
        return Procedure(id, tuple(steps), tuple(dict.fromkeys(names)), where)
    ingredients = [item for row in rows for item in _items(row.cell(columns.ingredients), ";,")]
    return outline.listed_procedure(id, steps, list(dict.fromkeys(ingredients)), where)


def _list(cell: str) -> list[str]:
    """Strings in JSON, or in Python as pandas saves a list."""
    items: list[str] = []
    with suppress(SyntaxError, ValueError):
        if len(cell) <= outline.MAX_CHARACTERS and _PYTHON_LIST.fullmatch(cell):
            items = ast.literal_eval(cell)
    with suppress(msgspec.DecodeError, RecursionError):
        items = msgspec.json.decode(cell, type=list[str])
    return [item.strip() for item in items if item.strip()]


def _items(cell: str, separators: str) -> Sequence[str]:
    """A list, or items parted by line breaks, bars, or the first of `separators` to occur."""
    if (items := _list(cell)) or cell == "[]":
        return items
    separator = next((each for each in "\n|" + separators if each in cell), "\n")
    return [without_marker(item.strip())[0] for item in cell.split(separator) if item.strip()]


def _propara_entities(answers: Document) -> dict[str, dict[str, None]]:
    entities: dict[str, dict[str, None]] = defaultdict(dict)
    for number, line in enumerate(answers.lines(), 1):
        cells = checked(line, answers.source, number).split("\t")
        if len(cells) >= 3:
            entities[cells[0].strip()][cells[2].strip()] = None
    return entities
