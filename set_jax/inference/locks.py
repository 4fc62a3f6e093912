"""One writer at a time. A lock that a killed process held frees itself."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock

from set_jax.paths import forget_listings, remote_system
from set_jax.progress import console

RENEWAL_SECONDS = 5.0
EXPIRY_SECONDS = 30.0


class HeldError(Exception):
    """Another process has the lock."""


def holding(path: Path) -> AbstractContextManager[None]:
    return _lease(path) if remote_system(path) else _file_lock(path)


@contextmanager
def _file_lock(path: Path) -> Iterator[None]:
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise HeldError from None
    with held:
        yield


@contextmanager
def _lease(path: Path) -> Iterator[None]:
    """Remote stores have no locks. The holder keeps rewriting a file, so no clocks need agree."""
    if (seen := _content(path)) is not None:
        console.print(f"Waiting up to {EXPIRY_SECONDS:.0f} s to see if the last writer has stopped")
        deadline = time.monotonic() + EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 5)
            if _content(path) not in (seen, None):
                raise HeldError
        path.unlink(missing_ok=True)
    try:
        with path.open("xb") as file:
            file.write(secrets.token_hex().encode())
    except FileExistsError:
        raise HeldError from None
    stopped = threading.Event()

    def renew() -> None:
        while not stopped.wait(RENEWAL_SECONDS):
            with suppress(OSError):  # The next renewal is still in time.
                path.write_text(secrets.token_hex())

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        stopped.set()
        renewing.join()
        path.unlink(missing_ok=True)


def _content(path: Path) -> bytes | None:
    forget_listings(path)
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
