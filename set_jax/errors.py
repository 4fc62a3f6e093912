"""The error that users see."""

from pathlib import Path


class InputError(ValueError):
    """Bad input or settings. The command line prints it without a traceback and exits 2."""

    def __init__(
        self, cause: str, source: Path | str | None = None, line: int | None = None
    ) -> None:
        self.cause, self.source, self.line = cause, source, line
        where = source if line is None else f"{source}:{line}"
        super().__init__(f"{where}: {cause}" if source else cause)
