"""Plain text: one procedure, a step a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from set_jax.data.lines import numbered_lines
from set_jax.errors import InputError
from set_jax.procedure import MAX_STEPS, Procedure

_LIST_MARKER = re.compile(
    r"""^(?:
        [•◦‣▪●·]
      | [-*+\u2013\u2014] (?=\s|$)             # not -80 °C
      | \(? \d+ (?:\.\d+)* [.):]\)? (?=\s|$)   # 1.  1)  (1)  2.1.  but not 1.5 cups
      | \d+ [.)] (?=[^\W\d])                   # 1.Boil
      | \(? [a-z] \) (?=\s|$)                  # a)  (a)  but not E. coli
      | step \s* \d+ (?: \s*[-.):\u2013\u2014] (?!\d) | $ )
    )\s*""",
    re.IGNORECASE | re.VERBOSE,
)


def read_procedures(path: Path) -> Iterator[Procedure]:
    steps: list[str] = []
    for number, line in numbered_lines(path):
        # Text pasted from the web has no-break spaces, which would hide "tea bag" from a search.
        if step := _LIST_MARKER.sub("", line.replace("\xa0", " ")):
            steps.append(step)
        if len(steps) > MAX_STEPS:  # Stops early, where `Procedure` would need the whole file.
            raise InputError(f"is past the limit of {MAX_STEPS:,} steps", path, number)
    yield Procedure(path.name, tuple(steps), source=str(path))
