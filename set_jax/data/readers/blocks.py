"""Lines of text as headings, list items and paragraphs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from set_jax.data.readers.sentences import ends_sentence, gives_order, is_instruction

Role = Literal["steps", "supplies", "tools", "notes"]

LABEL = 7  # The level of a heading that has no markup, such as "For the sauce:".
SUBLABEL = 8
MIN_WRAPPED_WIDTH = 30
FIRST_NUMBERS = ("0", "1", "1.1", "a")


class Block(NamedTuple):
    kind: Literal["heading", "item", "line", "paragraph"]
    text: str
    level: int = 0  # Of a heading, or of an item's indentation.
    number: str = ""  # Of an item of a numbered list.


_MARKER = re.compile(
    r"""(?:
        [•◦‣▪●·▢☐□✓]
      | [-*+\u2013\u2014] (?=\s|$)                            # not -80 °C
      | - (?=[^\W\d])                                         # -Boil
      | \[[ x]\] (?=\s)
      | \(? (?P<a>\d+ (?:\.\d+)*) [.):]\)? (?=\s|$)           # 1.  1)  (1)  2.1.  but not 1.5 cups
      | (?P<b>\d+) (?: [.)] (?=[^\W\d]) | \s[-\u2013]\s(?!\d) )  # 1.Boil  1 - Boil
      | \(? (?P<c>[a-z]) \) (?=\s|$)                          # a)  (a)  but not E. coli
      | step \s* (?P<d>\d+) (?: \s*[-.):\u2013\u2014] (?!\d) | $ | (?=\s+(?-i:[A-Z])) )
    )\s*""",
    re.IGNORECASE | re.VERBOSE,
)
_LONE_NUMBER = re.compile(r"\s*\(?\d[\d.]*[.):][.)]?\s*")
_STAGE = re.compile(r"(?:make|prep|prepare|assemble|build|finish|to) ", re.IGNORECASE)
_LISTED = re.compile(r"(?:\([^()]*\)|[^,;]|,\d)+")
_ROLES: dict[Role, str] = {
    "steps": r"directions?|instructions?|methods?|steps|procedures?|preparation|protocol"
    r"|materials and methods|how to make it|what to do",
    "supplies": r"ingredients?|supplies|materials?|reagents?|parts|shopping"
    r"|(?:what |things )?you(?: will|['\u2019]ll)? need",
    "tools": r"(?:special )?equipment|tools?|utensils",
    "notes": r"(?:foot)?notes?|tips?|hints?|story|nutrition(?:al)?|references?|sources?|credits?"
    r"|variations?|substitutions?|contribut\w+|authors?|licen[sc]e|comments|reviews|faq"
    r"|troubleshooting|see also|related recipes|background|introduction|overview|description"
    r"|about|abstract|summary|warnings?|safety|acknowledge?ments|(?:table of )?contents"
    r"|serving (?:ideas|suggestions?)|storage|(?:expected )?results|discussion|conclusions?"
    r"|purpose|scope|responsibilities|definitions|revision history|approvals?|observations"
    r"|tips for [\w ]+|frequently asked questions|more [\w ]+ recipes",
}
_BEFORE_ROLE = r"the|main|recipe|cooking|baking|dry|wet|required|step.by.step|\w+['\u2019]s"
_AFTER_ROLE = r"list|needed|required|facts|information|(?:and|&) \w+|for (?:the )?\w+(?: \w+)?"
_HEADINGS = {
    role: re.compile(
        rf"(?:(?:{_BEFORE_ROLE}) )?(?:{words})(?: (?:{_AFTER_ROLE}))?(?: ?\([^()]*\))?", re.I
    )
    for role, words in _ROLES.items()
}
_NOTE = re.compile(
    r"""[🛈\u2139💡⚠] | \*+[^\W\d] | https?://\S+$ | [-=_*~\s]{3,}$ | (?:</?\w[^<>]*>\s*)+$
      | [^\w(]{0,8} (?:
            (?: (?:\w+['\u2019]s\ )?notes?(?:\ \d+)? | tips? | hint | n\.?b\.? | caution | warning
              | source | author | by | date | title | tags | yields? | serves | servings | makes
              | calories | difficulty | cuisine | course | prep | total | ready\ in
              | (?:prep\w*|cook\w*|bak\w+|total|active|wait\w*|rest\w*)\ time | time ) \s*:
          | (?:serves|makes|yields?) \ (?:about\ )? \d[\d\s\u2013-]* (?:\w+\ ?){0,2} \.?$
          | (?:prep|cook|total)\ time\ \d | preparation:\s*\d+\ ?[hm]
        )""",
    re.IGNORECASE | re.VERBOSE,
)


def role_of(heading: str) -> Role | None:
    words = re.sub(r"^\W+|[^\w)]+$", "", without_marker(heading[:80])[0])
    return next((role for role, pattern in _HEADINGS.items() if pattern.fullmatch(words)), None)


def is_note(text: str) -> bool:
    """A remark, or a fact such as "Prep time: 5 min"."""
    return bool(_NOTE.match(text[:500]))


def without_marker(text: str) -> tuple[str, str | None]:
    """The text, and its number in a list: empty for a bullet, and None if it is not in a list."""
    if not (match := _MARKER.match(text)):
        return text, None
    return text[match.end() :], match[match.lastgroup] if match.lastgroup else ""


def on_one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.replace("\xa0", " ").split("\n"))))


def blocks_of(lines: Iterable[str]) -> list[Block]:
    # Text pasted from the web has no-break spaces, which would hide "tea bag" from a search.
    lines = [line.replace("\xa0", " ").replace("\u200b", "").rstrip() for line in lines]
    lines = _with_stray_numbers_kept(lines)
    blocks: list[Block] = []
    for run in (list(run) for has_text, run in groupby(lines, bool) if has_text):
        for block in _run_blocks(run):
            if len(run) == 1 and block.kind == "line":
                block = block._replace(kind="paragraph")
            if blocks and blocks[-1].kind == "item" and not blocks[-1].text:  # "Step 1", alone.
                block = blocks.pop()._replace(text=block.text)
            blocks.append(block)
    return [block for block in blocks if block.text]


def stray_numbers(lines: Sequence[str]) -> Iterator[int]:
    """The indices of the lines that hold only a number, such as "42.", and mark no list's item."""
    marked = ((index, without_marker(line.strip())[1]) for index, line in enumerate(lines))
    numbered = [(index, number) for index, number in marked if number and number[0].isdigit()]
    last = max((index for index, line in enumerate(lines) if line.strip()), default=0)
    counted = {
        index
        for (first, number), (second, following) in pairwise(numbered)
        if _follows(number, following)
        and (_indentation(lines[second]) <= _indentation(lines[first]) or "." in following)
        for index in (first, second)
    }
    for index, number in numbered:
        if index not in counted and _LONE_NUMBER.fullmatch(lines[index]):
            before = lines[index - 1] if index else ""
            is_clause = len(before) > MIN_WRAPPED_WIDTH or is_instruction(before)
            if number not in FIRST_NUMBERS or index == last or (is_clause and _is_open(before)):
                yield index


def _follows(number: str, following: str) -> bool:
    """Whether a list may count so: from 2 to 3 or 2.1, and from 2.4 to 2.5, 3 or 3.1."""
    old, new = ([int(part[-9:]) for part in each.split(".")] for each in (number, following))
    nexts = [old, *([*old[:level], part + 1] for level, part in enumerate(old))]
    return new in nexts[1:] or (new[-1] == 1 and new[:-1] in nexts)


def _is_open(line: str) -> bool:
    return bool(line) and not (ends_sentence(line) or role_of(line) or line.startswith("#"))


def _with_stray_numbers_kept(lines: Sequence[str]) -> list[str]:
    """Each ends the sentence above it, or else is the text of an item."""
    strays = set(stray_numbers(lines))
    kept: list[str] = []
    for index, line in enumerate(lines):
        if index not in strays:
            kept.append(line)
        elif index and index - 1 not in strays and _is_open(kept[-1]):
            kept[-1] += f" {line.lstrip()}"
        else:
            kept.append(f"{' ' * _indentation(line)}- {line.lstrip()}")
    return kept


def _run_blocks(run: list[str]) -> Iterator[Block]:
    """The blocks of lines that no blank line parts."""
    width = max(map(len, run))
    is_punctuated = any(map(ends_sentence, run))
    # Prose is wrapped if any line breaks before a word in lower case that it had no room for.
    is_wrapped = is_punctuated and any(
        _is_full(line, following, width) and following.lstrip()[0].islower()
        for line, following in pairwise(run)
    )
    groups: list[list[str]] = []
    for line in run:
        if groups and _continues(groups[-1], line, width if is_wrapped else None):
            groups[-1].append(line)
        else:
            groups.append([line])
    for group in groups:
        text = " ".join(line.strip() for line in group)
        yield from _classified(text, _indentation(group[0]), is_wrapped)


def _continues(group: list[str], line: str, wrapped_width: int | None) -> bool:
    if _MARKER.match(line.lstrip()) or role_of(line.partition(":")[0]) or is_note(line.lstrip()):
        return False
    if _MARKER.match(group[0].lstrip()) and _indentation(line) > _indentation(group[0]):
        return True
    return wrapped_width is not None and _is_full(group[-1], line, wrapped_width)


def _is_full(line: str, following: str, width: int) -> bool:
    room_needed = len(line) + 1 + len(following.split(maxsplit=1)[0])
    is_open = not ends_sentence(line) and not _MARKER.match(following.lstrip())
    return is_open and room_needed > max(width * 0.8, MIN_WRAPPED_WIDTH)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _classified(line: str, indentation: int, is_wrapped: bool) -> Iterator[Block]:
    text, number = without_marker(line)
    label, _, rest = (part.strip() for part in text.partition(":"))
    if heading := re.match(r"(#{1,6}) +", line):
        yield Block("heading", line[heading.end() :], len(heading[1]))
    elif number is not None:
        is_bare = number or _LONE_NUMBER.fullmatch(text)  # Else it may have two markers: "- 1."
        yield Block("item", text if is_bare else without_marker(text)[0], indentation, number)
    elif (role := role_of(label)) and not ends_sentence(label) and not (rest and is_note(text)):
        if role != "notes" or not rest:
            yield Block("heading", label, LABEL)
        if rest and role == "steps":
            text, number = without_marker(rest)
            yield Block("paragraph" if number is None else "item", text, number=number or "")
        elif rest and role != "notes":
            yield from (Block("item", item.strip()) for item in _LISTED.findall(rest))
    elif is_label(text):
        yield Block("heading", label, SUBLABEL)
    else:
        yield Block("paragraph" if is_wrapped else "line", text)


def is_label(text: str) -> bool:
    """The name of a stage, as in "For the sauce:" or "Make the sauce:", and no step itself."""
    is_short = text.endswith(":") and len(text.split()) <= 4
    return is_short and (bool(_STAGE.match(text)) or not gives_order(text))
