"""The lines of a user's text file, read one at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from set_jax.errors import InputError

# `surrogateescape` turns each bad byte into one of these, so that an error can name its line.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, trimmed, with its number in the file."""
    with (
        reporting_read_errors(path),
        path.open(encoding="utf-8-sig", errors="surrogateescape") as file,
    ):
        for number, line in enumerate(file, 1):
            if _NOT_TEXT.search(line):
                raise InputError(
                    "has bytes that are not UTF-8 text; save it as UTF-8", path, number
                )
            if text := line.strip():
                yield number, text


@contextmanager
def reporting_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
