"""The folder that a batch job's shards share. A part that exists is finished."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from set_jax.data.lines import file_lines, reporting_read_errors
from set_jax.errors import InputError
from set_jax.inference import locks, parts
from set_jax.inference.parts import Shard
from set_jax.output.atomic import drafts_in, open_atomically, reporting_write_errors
from set_jax.paths import forget_listings


class JobFolder:
    def __init__(self, path: Path, shard: Shard) -> None:
        self.path, self.errors, self._shard = path, path / "errors", shard
        self._state = path / ".job"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Shuts out other writers of this shard, and clears what a killed one left."""
        name = f"{self._shard.number}/{self._shard.total}"
        with ExitStack() as stack:
            with reporting_write_errors(self.path):
                if self.path.is_file():
                    raise InputError("is a file; a batch job writes to a folder", self.path)
                self._state.mkdir(parents=True, exist_ok=True)
                lock = self._state / f"shard-{name.replace('/', '-of-')}.lock"
                try:
                    stack.enter_context(locks.holding(lock))
                except locks.HeldError:
                    cause = f"another process is writing shard {name} in this folder"
                    raise InputError(cause, self.path) from None
            yield

    def check(self, identity: Mapping[str, Any]) -> None:
        """Refuses a folder that holds another job."""
        with reporting_read_errors(self.path):
            has_parts = bool(self.finished_parts())
            markers = [path for path in _listing(self._state) if path.name.startswith("job-")]
            for marker in markers:
                if marker.name != self._marker(identity).name:
                    self._refuse(identity, marker)
        if has_parts and not markers:
            cause = "has parts that no job here wrote; give an empty folder"
            raise InputError(cause, self.path)

    def begin(self, identity: Mapping[str, Any]) -> None:
        """Writing before checking stops two different jobs that start at the same moment."""
        marker = self._marker(identity)
        if not marker.exists():
            with open_atomically(marker) as file:
                json.dump(identity, file, indent=2)
            try:
                self.check(identity)
            except InputError:
                marker.unlink(missing_ok=True)
                raise
        with reporting_write_errors(self.path):
            for folder in filter(lambda folder: folder.is_dir(), (self.path, self.errors)):
                for name, draft in list(drafts_in(folder)):
                    if (part := parts.number_of(name)) is not None and self._shard.owns(part):
                        draft.unlink(missing_ok=True)

    def finished_parts(self) -> set[int]:
        return _parts_in(self.path)

    def count_errors(self) -> int:
        """In this shard's finished parts, whichever run wrote them."""
        own = filter(self._shard.owns, _parts_in(self.errors) & self.finished_parts())
        return sum(1 for part in own for _ in file_lines(self.errors / parts.name_of(part)))

    def _marker(self, identity: Mapping[str, Any]) -> Path:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return self._state / f"job-{digest[:16]}.json"

    def _refuse(self, identity: Mapping[str, Any], marker: Path) -> None:
        try:
            other = dict(json.loads(marker.read_bytes()))
        except (ValueError, TypeError):
            raise InputError("is damaged; write to another folder", marker) from None
        changed = " and ".join(key for key in identity if identity[key] != other.get(key))
        cause = f"holds a job with a different {changed}; run it as before, or use another folder"
        raise InputError(cause, self.path)


def _parts_in(folder: Path) -> set[int]:
    return {part for path in _listing(folder) if (part := parts.number_of(path.name)) is not None}


def _listing(folder: Path) -> list[Path]:
    forget_listings(folder)
    with reporting_read_errors(folder):
        return list(folder.iterdir()) if folder.is_dir() else []
