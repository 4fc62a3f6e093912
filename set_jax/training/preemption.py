"""SIGTERM, by which a scheduler gives notice, ends a run as soon as its progress is saved."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from set_jax import hosts

STATUS = 128 + signal.SIGTERM  # As if the signal had ended the process, which it may early on.
_state = SimpleNamespace(is_signalled=False, is_deferred=False)


@contextmanager
def handled() -> Iterator[None]:
    def handle(*_: object) -> None:
        _state.is_signalled = True
        if not _state.is_deferred:
            raise SystemExit(STATUS)

    before = signal.signal(signal.SIGTERM, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        _state.is_signalled = False


@contextmanager
def deferred() -> Iterator[None]:
    """The exit waits for the end of the block, which should save and end once it has `noticed`."""
    _state.is_deferred = True
    try:
        yield
        is_noticed = noticed()
    finally:
        _state.is_deferred = False
    if is_noticed or _state.is_signalled:
        raise SystemExit(STATUS)


def noticed() -> bool:
    """On any host. All must ask together."""
    return hosts.anyone(_state.is_signalled)
