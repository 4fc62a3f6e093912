"""Folders that appear whole or not at all, and never in place of anything."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from set_jax.errors import InputError


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a draft that becomes `path` if the block succeeds. Creates the parent folder."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".set-jax-{secrets.token_hex(8)}.tmp") if target.name else target
    try:
        if target.exists() and (target.is_file() or any(target.iterdir()) or target == Path.cwd()):
            raise InputError("already exists; name a new folder", path)
        draft.mkdir(parents=True)
        try:
            yield draft
            draft.rename(target)  # Fails if files have appeared there meanwhile.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from error
