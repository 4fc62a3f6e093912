"""The lines of a user's text file, read one at a time."""

import errno
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from set_jax.errors import InputError

MAX_LINE = 2**27  # Characters. The output for a procedure at every limit is shorter.

# `surrogateescape` turns each bad byte into one of these, so that an error can name its line.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class ReadError(InputError):
    """The file system failed, so another try may succeed: the content is not at fault."""


def read_lines(path: Path | str) -> list[str]:
    """Every line, without its end. A NUL is allowed, as ProPara's evaluator allows it."""
    lines = [line.removesuffix("\n") for line in file_lines(Path(path))]
    for number, line in enumerate(lines, 1):
        checked(line.replace("\0", ""), path, number)
    return lines


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, trimmed, with its number in the file."""
    for number, line in enumerate(file_lines(path), 1):
        if text := checked(line, path, number).strip():
            yield number, text


def file_lines(path: Path) -> Iterator[str]:
    """Every line, with its end. They have yet to be `checked`."""
    with reporting_read_errors(path), path.open("rb") as file:
        is_gzipped = path.suffix.lower() == ".gz"
        yield from stream_lines(gzip.open(file) if is_gzipped else file, path)  # noqa: SIM115


def stream_lines(stream: IO[bytes] | gzip.GzipFile, source: Path | str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"has a line of over {MAX_LINE:,} characters", source, number)
            yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is not a whole gzip file: {error}", source) from None


def checked(line: str, source: Path | str, number: int) -> str:
    if _NOT_TEXT.search(line):
        raise InputError("is not UTF-8 text; save it as UTF-8", source, number)
    return line


@contextmanager
def reporting_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Remote file systems give a missing file's name and nothing else.
        missing = isinstance(error, FileNotFoundError) and os.strerror(errno.ENOENT)
        raise ReadError(f"cannot be read: {missing or error.strerror or error}", path) from None
