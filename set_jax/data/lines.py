"""The lines of a user's text file, read one at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

from set_jax.errors import InputError

# `surrogateescape` turns each bad byte into one of these, so that an error can name its line.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, trimmed, with its number in the file."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(file, 1):
                if _NOT_TEXT.search(line):
                    raise InputError("is not UTF-8 text; save the file as UTF-8", path, number)
                if text := line.strip():
                    yield number, text
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
