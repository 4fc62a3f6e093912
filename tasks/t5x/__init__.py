"""What `gin/t5x/` binds in T5X's own scripts. Only those files import this package."""

import sys
from types import TracebackType

from set_jax.errors import InputError

_usual_hook = sys.excepthook


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Bad input ends T5X's scripts as it ends our commands. Gin has added lines to the message."""
    if not isinstance(error, InputError):
        return _usual_hook(kind, error, trace)
    print(f"error: {str(error).splitlines()[0]}", file=sys.stderr)
    sys.exit(2)


sys.excepthook = _report
