"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from set_jax.errors import InputError


@contextmanager
def open_atomically(path: Path) -> Iterator[TextIO]:
    """Opens a draft that replaces `path` if the block succeeds. Creates the parent folder."""
    with _as_input_error(path):
        if _is_stream(path):
            with _open(path) as file:
                yield file
            return
        with _draft_of(path) as (draft, target):
            with _open(draft) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


def check_writable(path: Path) -> None:
    """Raises now what `open_atomically` would raise later. Only the parent folder is created."""
    with _as_input_error(path):
        if not _is_stream(path):
            with _draft_of(path):
                pass


def _is_stream(path: Path) -> bool:
    """Devices and pipes, such as /dev/null, must be written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="\n")


@contextmanager
def _draft_of(path: Path) -> Iterator[tuple[Path, Path]]:
    """An empty draft, and the file that it is to replace: `path`, or what `path` links to."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError("is a folder; give the name of a file", path)
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError("cannot be written: it is read-only", path)
    if not target.parent.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".set-jax-{secrets.token_hex(8)}.tmp")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from error
