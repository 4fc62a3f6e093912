"""The `set-jax` command. Each command imports only what it needs, so that `score` starts fast."""

import sys
from collections.abc import Sequence

import typer

from set_jax.cli import convert, evaluate, score, track, train
from set_jax.errors import InputError

app = typer.Typer(
    help="Tells, for every entity and step of a procedure, whether it exists and where it is.",
    epilog=f"Example: {track.EXAMPLE}\n\nEach command's --help has an example of its own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (track, train, evaluate, score, convert):
    name = module.__name__.rpartition(".")[2]
    summary = (module.command.__doc__ or "").partition(". ")[0].rstrip(".")  # Else cut to one line.
    app.command(name, short_help=f"{summary}.", epilog=f"Example: {module.EXAMPLE}")(module.command)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    gin_flags = [argument for argument in arguments if argument.startswith("--gin.")]
    try:
        app([a for a in arguments if a not in gin_flags], prog_name="set-jax", obj=gin_flags)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
