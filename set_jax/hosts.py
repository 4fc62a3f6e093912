"""Processes that run one program together, and end together. Alone, a process never waits."""

import itertools
import os
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import distributed
from jax.experimental import multihost_utils

from set_jax.errors import InputError
from set_jax.progress import console

_ENDING = "set-jax/ending/"
_POLL_SECONDS = 0.1
_FAREWELL_SECONDS = 5  # For every host to learn of an ending. A dead one never does.
_runtime: Any = distributed.global_state  # Its store has no public name; Orbax takes it here too.
_rounds = itertools.count()


@contextmanager
def joined(address: str | None, count: int | None, index: int | None) -> Iterator[None]:
    """Connects the hosts; JAX finds what is not given. An exception on one then ends them all."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    detection = None if None in (address, count, index) else "deactivate"
    try:
        jax.distributed.initialize(address, count, index, cluster_detection_method=detection)
    except ValueError as error:
        cause = "found no cluster; give --coordinator_address, --process_count and --process_index"
        raise InputError(f"{cause} ({error})", "--multihost") from error
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(finished,))
    watcher.start()
    try:
        if jax.default_backend() == "cpu":  # Cached programs hang there, in their collectives.
            jax.config.update("jax_enable_compilation_cache", False)
        console.quiet = not leads()
        console.print(f"{jax.process_count()} hosts, with {jax.device_count()} devices in all")
        yield
        wait()
        finished.set()
    except BaseException as error:
        with suppress(jax.errors.JaxRuntimeError):  # The first cause stands.
            _runtime.client.key_value_set(f"{_ENDING}cause", _ending(error))
    watcher.join()


def leads() -> bool:
    """Whether this is the one host that writes what need be written only once."""
    return jax.process_index() == 0


def wait() -> None:
    _exchange("")


@contextmanager
def leader_first() -> Iterator[None]:
    """So that the others find what it downloads or writes. Nothing may run on the mesh here."""
    if not leads():
        wait()
    yield
    if leads():
        wait()


def anyone(flag: bool) -> bool:
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def check_same(values: Mapping[str, Any]) -> None:
    """Hosts that differ would run different programs, and hang or learn nonsense."""
    leading = _exchange("\n".join(map(repr, values.items())))[0].splitlines()
    if names := [name for name, value in values.items() if repr((name, value)) not in leading]:
        raise InputError(f"it differs from the first host in {', '.join(names)}")


def check_shared(folder: Path) -> None:
    """Otherwise each host would hold only its own part of a checkpoint."""
    if jax.process_count() == 1:
        return
    mark = tempfile.mkdtemp(prefix=".", dir=folder) if leads() else ""
    if not (folder / Path(_exchange(mark)[0]).name).exists():
        raise InputError("is not the first host's folder; all must share one file system", folder)
    wait()
    if leads():
        Path(mark).rmdir()


def _exchange(text: str) -> list[str]:
    """Every host's text, in order. It waits for any time, which a collective would not."""
    if jax.process_count() == 1:
        return [text]
    folder = f"set-jax/round/{next(_rounds)}/"
    _runtime.client.key_value_set(f"{folder}{jax.process_index():06}", text)
    while len(entries := _runtime.client.key_value_dir_get(folder)) < jax.process_count():
        time.sleep(_POLL_SECONDS)
    return [value for _, value in sorted(entries)]


def _ending(error: BaseException) -> str:
    """The exit status, a space, and the message."""
    if isinstance(error, SystemExit):
        return f"{error.code} "
    if isinstance(error, InputError):
        return f"2 error: on host {_runtime.process_id}: {error}\n"
    return f"1 On host {_runtime.process_id}: {''.join(traceback.format_exception(error))}"


def _watch(finished: threading.Event) -> None:
    """Ends this process from aside, since its main thread may be waiting for the failed host."""
    status = "1"
    with suppress(jax.errors.JaxRuntimeError, OSError):
        while not (entries := _runtime.client.key_value_dir_get(_ENDING)):
            if finished.wait(5 * _POLL_SECONDS):
                return
        status, _, message = entries[0][1].partition(" ")
        print(message, end="", file=sys.stderr, flush=True)
        _runtime.client.wait_at_barrier(_ENDING, 1000 * _FAREWELL_SECONDS)
        if _runtime.process_id == 0:  # The others would abort if the coordinator went first.
            time.sleep(1)
    os._exit(int(status))
