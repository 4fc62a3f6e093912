"""`set-jax convert`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

EXAMPLE = "set-jax convert google-t5/t5-small t5-small-t5x --to t5x"


def command(
    source: Annotated[
        str,
        Argument(
            help="A Hugging Face name or folder, a T5X checkpoint or MODEL_DIR, "
            "a set-jax model or run, or one of its networks as FOLDER/PART."
        ),
    ],
    dest: Annotated[Path, Argument(help="A new folder.")],
    to: Annotated[Literal["hf", "t5x", "set-jax"], Option(help="The format to write.")],
) -> None:
    """Move weights between the formats of Hugging Face, T5X and set-jax."""
    from set_jax import conversion

    for note in conversion.convert(source, dest, to):
        print(note, file=sys.stderr)
