"""Paths that may be remote, such as `gs://bucket/corpus`, through fsspec."""

from pathlib import Path
from typing import Any, cast

from set_jax.errors import InputError


def to_path(name: str | Path) -> Path:
    """A remote path is a `UPath`, which has the methods of a `Path`."""
    if not isinstance(name, str):
        return name
    if "://" not in name or name.startswith("file://"):
        return Path(name.removeprefix("file://"))
    from upath import UPath

    try:
        path = cast(Path, UPath(name))
        remote_system(path)  # Fails here if the protocol's package is not installed.
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot be opened: {error}", name) from None
    return path


def remote_system(path: Any) -> Any:
    """Its fsspec file system, or None for a local path."""
    return None if isinstance(path, Path) else path.fs


def forget_listings(path: Path) -> None:
    """A remote file system would otherwise repeat its last answer."""
    if system := remote_system(path):
        system.invalidate_cache()


def absolute(path: Path) -> str:
    """One spelling for each file, for comparing paths."""
    return str(path if remote_system(path) else path.resolve()).rstrip("/")
