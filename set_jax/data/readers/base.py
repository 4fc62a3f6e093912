"""What every reader takes and gives."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from set_jax.data.lines import ReadError, checked
from set_jax.errors import InputError
from set_jax.procedure import Procedure


@dataclass(frozen=True, slots=True)
class Document:
    name: str  # Names its procedures: the file's path within the folder that was given.
    source: str  # Names it in messages.
    format: str
    lines: Callable[[], Iterable[str]]
    is_stream: bool = False  # Its lines can be read only once.
    answers: "Document | None" = None  # The file that lists the entities of ProPara's sentences.

    def text(self, most_characters: int, most_lines: int | None = None) -> str:
        """The whole of it. Reading stops as soon as it is past a limit."""
        lines, size = [], 0
        for number, line in enumerate(self.lines(), 1):
            size += len(line)
            if size > most_characters or (most_lines and number > most_lines):
                too_large = size > most_characters
                limit = f"{most_characters:,} characters" if too_large else f"{most_lines:,} lines"
                cause = f"is past the limit of {limit} in one document; split it"
                raise InputError(cause, self.source, number)
            lines.append(checked(line, self.source, number))
        return "".join(lines)

    def digest(self) -> str:
        """Of its text, as far as that can be decoded."""
        digest = hashlib.sha256()
        try:
            for line in self.lines():
                digest.update(line.encode(errors="surrogateescape"))
        except ReadError:
            raise
        except InputError as error:
            digest.update(error.cause.encode())
        return digest.hexdigest()


class Record(NamedTuple):
    """A procedure not yet parsed: passing over it is cheap, and a bad one spoils no other."""

    source: str
    line: int | None
    parse: Callable[[], Procedure]

    @classmethod
    def bad(cls, source: str, error: InputError) -> "Record":
        def parse() -> Procedure:
            raise error

        return cls(source, error.line, parse)
