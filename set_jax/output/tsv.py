"""ProPara's six-column leaderboard format."""

import re
from collections.abc import Iterable
from typing import TextIO

from set_jax.procedure import Grid

# The format has no quoting, so whatever could end a field, a line or a string becomes a space.
_SEPARATORS = re.compile("[\0\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")


def write(grids: Iterable[Grid], file: TextIO) -> None:
    for grid in grids:
        for row in grid.rows():
            file.write("\t".join(_SEPARATORS.sub(" ", str(field)) for field in row) + "\n")
