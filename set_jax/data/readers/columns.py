"""Works out a table's separator, and which of its columns holds what."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from set_jax.data.lines import MAX_LINE
from set_jax.data.readers.base import Document
from set_jax.data.readers.sentences import ends_sentence, gives_order, split_sentences
from set_jax.errors import InputError

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

NO_DELIMITER = "\x1f"  # In a table of one column, commas need no quotes.

# Names of columns, best first, in lower case and with only their letters.
_WHOLE = "steps instructions directions method recipeinstructions"
_TEXT = f"steptext sentence instruction direction text {_WHOLE} stepdescription"
# These may hold the steps, or else their titles or remarks on them.
_PERHAPS_TEXT = "description action step task preparation details"
_TEXT_OR_ID = "procedure protocol"
_NAMES = {
    "number": "stepnumber stepno stepnum stepid stepindex step# step sid number no nr # order"
    " position",
    "id": "procedureid recipeid protocolid paragraphid paraid pid procedure recipe protocol"
    " paragraph document id title name",
    "entities": "entities entity participants",
    "ingredients": "ingredients ingredient supplies materials recipeingredient",
}
_REMARKS = re.compile(r"(?:note|comment|remark|tip|warning)s?")
_PADDING = re.compile(r"[^a-z#]|(?<=\s)(?:used|needed|required|list)\b")


class Columns(NamedTuple):
    delimiter: str
    width: int
    text: int
    number: int | None = None
    id: int | None = None
    entities: int | None = None
    ingredients: int | None = None
    is_whole: bool = False  # A row holds a whole procedure.
    header: tuple[str, ...] = ()
    first_line: int = 1


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_first: bool = False

    def cell(self, column: int | None) -> str:
        return "" if column is None or column >= len(self.cells) else self.cells[column].strip()


def step_number(cell: str) -> int | None:
    match = re.fullmatch(r"(?:step ?)?(\d{1,9})(?:[.,]0+)?[.):]?", cell, re.IGNORECASE)
    return int(match[1]) if match else None


def find_columns(head: Sequence[str], document: Document) -> Columns:
    """By the header that names the most columns; without one, by where the numbers are."""
    delimiters = "\t,;|" if document.format == "tsv" else ",;\t|"
    samples = {delimiter: _sample(head, delimiter, document.source) for delimiter in delimiters}
    headed = [
        columns
        for delimiter, rows in samples.items()
        for index, row in enumerate(rows[:10])
        if (columns := _by_header(row, rows[index + 1 :], delimiter))
    ]
    if headed:
        return max(headed, key=lambda c: sum(i is not None for i in c[2:7]))
    if any(row.cell(3) in ("NONE", "CREATE", "MOVE", "DESTROY") for row in samples["\t"]):
        cause = "holds ProPara's answers, not its text; give the sentences.tsv beside it"
        raise InputError(cause, document.source)
    for delimiter, rows in samples.items():
        if columns := _by_shape(rows, delimiter, document.source):
            return columns
    own = samples[delimiters[0]]
    others = [rows for rows in samples.values() if len(rows) > 1]
    if all(not any(row.cells[1:]) for row in own) and not any(
        all(len(row.cells) > 1 for row in rows) for rows in others
    ):
        return Columns(delimiters[0], 1, 0)
    cause = "has no column of steps; add a header row that names one `step`, `text` or `steps`"
    raise InputError(cause, document.source, own[0].line if own else 1)


def rows_of(lines: Iterable[str], columns: Columns, source: str) -> Iterator[Row]:
    """The rows that hold data. A header may come again, where files were joined."""
    reader = csv.reader(lines, delimiter=columns.delimiter, skipinitialspace=True, strict=True)
    line, is_first = 1, True
    try:
        for cells in reader:
            trimmed = tuple(cell.strip() for cell in cells)
            if line >= columns.first_line and any(trimmed) and trimmed != columns.header:
                yield Row(line, cells, is_first)
                is_first = False
            line = reader.line_num + 1
    except csv.Error as error:
        cause = f'has a stray or unclosed quote ({error}); write "" for a quote within quotes'
        raise InputError(cause, source, line) from None


def _sample(head: Sequence[str], delimiter: str, source: str) -> list[Row]:
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    return rows


def _by_header(header: Row, rows: Sequence[Row], delimiter: str) -> Columns | None:
    names = [_PADDING.sub("", cell.lower()) for cell in header.cells]
    if any(len(cell) > 60 or (delimiter != "\t" and "\t" in cell.strip()) for cell in header.cells):
        return None
    numeric = {
        index
        for index in range(len(names))
        if rows and 2 * sum(step_number(row.cell(index)) is not None for row in rows) > len(rows)
    }
    if any(step_number(cell.strip()) is not None for cell in header.cells):
        return None
    worded = {name: names.index(name) for name in names if names.index(name) not in numeric}
    text = _text_column(worded, rows)
    found = {} if text is None else {"text": text}
    for role, candidates in _NAMES.items():
        indices = (names.index(name) for name in candidates.split() if name in names)
        for index in indices:
            if (role != "number" or index in numeric) and index not in found.values():
                found[role] = index
                break
    numbered = [row for row in rows if row.cell(found.get("number"))]
    if "id" in found and numbered and _all_differ(found["number"], numbered):
        is_of_steps = "step" in names[found["number"]]
        varies = len({row.cell(found["id"]) for row in rows} - {""}) > 1
        if _all_differ(found["id"], rows):  # Both are a step's, or both a procedure's.
            is_of_steps = is_of_steps or text is None or not _is_whole(text, names, rows)
            del found["id" if is_of_steps else "number"]
        elif is_of_steps and varies and names[found["id"]] in ("title", "name"):
            del found["id"]
    others = {
        index
        for index, name in enumerate(names)
        if name and not _REMARKS.fullmatch(name) and any(row.cell(index) for row in rows)
    }
    if "number" in found and len(others := others - numeric - {*found.values()}) == 1:
        found.setdefault("text", *others)
    if "text" not in found:
        return None
    ids = [row.cell(found.get("id")) for row in rows]
    is_whole = "number" not in found and all(ids) and len(set(ids)) == len(ids)
    if is_whole and names[found["text"]] not in _WHOLE.split():
        is_whole = _is_whole(found["text"], names, rows)
        counts_rows = list(map(step_number, ids)) == list(range(1, len(rows) + 1))
        if counts_rows and len(rows) > 1 and not (is_whole and names[found["text"]] == "text"):
            found["number"], is_whole = found.pop("id"), False
    return Columns(
        delimiter if len(names) > 1 else NO_DELIMITER,
        len(names),
        **found,
        is_whole=is_whole,
        header=tuple(cell.strip() for cell in header.cells),
        first_line=header.line,
    )


def _text_column(named: Mapping[str, int], rows: Sequence[Row]) -> int | None:
    """By its name; or of those whose names leave a doubt, the one that reads most like steps."""
    sure, perhaps, ids = (
        [named[name] for name in names.split() if name in named]
        for names in (_TEXT, _PERHAPS_TEXT, _TEXT_OR_ID)
    )

    def likeness(column: int) -> tuple[bool, int]:
        cells = [row.cell(column) for row in rows]
        orders = [cell for cell in cells if " " in cell and gives_order(cell)]
        prose = {*orders, *filter(ends_sentence, cells)}
        return 2 * len(orders) >= len(rows), sum(map(len, prose))

    perhaps += [column for column in ids if _all_differ(column, rows) and likeness(column)[1]]
    return sure[0] if sure else max(perhaps, key=likeness, default=None)


def _all_differ(column: int, rows: Sequence[Row]) -> bool:
    return len({row.cell(column) for row in rows} - {""}) == len(rows) > 1


def _is_whole(text: int, names: Sequence[str], rows: Sequence[Row]) -> bool:
    if names[text] in _WHOLE.split():
        return True
    return len(rows) > 1 and any(len(split_sentences(row.cell(text))) > 1 for row in rows)


def _by_shape(rows: Sequence[Row], delimiter: str, source: str) -> Columns | None:
    """Id, number and step, as in ProPara; or number and step. Title rows may come first."""
    filled = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell.strip()})
    for count in range(min(len(filled), 3), 1, -1):
        *ids, number, text = filled[:count]
        id = ids[0] if ids else None
        numbered = [
            row
            for row in rows
            if step_number(row.cell(number)) is not None
            and step_number(row.cell(text)) is None
            and row.cell(text)
        ]
        if 2 * len(numbered) > len(rows):
            first = next(row for row in rows if any(row.cells[1:]))
            if first.cell(text) and re.fullmatch(r"\D+", first.cell(number)):
                cause = "is neither a numbered step nor a header with a column of steps"
                raise InputError(f"{cause}; name that column `text`", source, first.line)
            return Columns(delimiter, text + 1, text, number, id, first_line=first.line)
    return None
