"""Files that appear whole or not at all."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from set_jax.errors import InputError
from set_jax.paths import remote_system

_DRAFT = re.compile(r"\.set-jax-(.*)-[0-9a-f]{16}\.tmp")


@contextmanager
def open_atomically(path: Path) -> Iterator[TextIO]:
    """Opens a draft that replaces `path` if the block succeeds. Creates the parent folder."""
    with reporting_write_errors(path):
        if remote_system(path):
            with _uploading(path) as file:
                yield file
            return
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
    with reporting_write_errors(path):
        if remote_system(path):
            with _remote_draft_of(path) as draft:
                draft.write_bytes(b"")
        elif not _is_stream(path):
            with _draft_of(path):
                pass


def drafts_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The drafts being written or left by a kill, each after the name that it was to take."""
    return ((match[1], path) for path in folder.iterdir() if (match := _DRAFT.fullmatch(path.name)))


def _draft_name(name: str) -> str:
    return f".set-jax-{name[:40]}-{secrets.token_hex(8)}.tmp"


@contextmanager
def _uploading(path: Path) -> Iterator[TextIO]:
    """Writes locally first, as a remote file may be published when it is closed, whole or not."""
    with tempfile.TemporaryDirectory() as scratch:
        local = Path(scratch, "draft")
        with _open(local) as file:
            yield file
        with _remote_draft_of(path) as draft:
            remote_system(path).put_file(str(local), str(draft))
            remote_system(path).mv(str(draft), str(path))


@contextmanager
def _remote_draft_of(path: Path) -> Iterator[Path]:
    if path.is_dir():
        raise InputError("is a folder; give the name of a file", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(_draft_name(path.name))
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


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
    draft = target.with_name(_draft_name(target.name))
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from error
